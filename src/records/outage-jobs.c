#include "records/outage-jobs.h"

#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "records/accounts.h"

static const char *const stopped_keys[MODE_COUNT] = {
	[MODE_ENFORCE] = "seconds_stopped",
	[MODE_OBSERVE] = "seconds_observed",
};

static void set_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, text && text[0] ? json_string(text) : json_null());
}

static struct outage_job *add(struct outage_jobs *list, json_t *entry, uint64_t usec)
{
	struct outage_job *items =
		entry && list->count < OUTAGE_JOBS_MAX
			? reallocarray(list->items, list->count + 1, sizeof(*items))
			: NULL;

	if (!items) {
		json_decref(entry);
		list->full = true;
		return NULL;
	}
	list->items = items;
	items[list->count] =
		(struct outage_job){ entry, -1, .joined_usec = usec, .counted_usec = usec };
	return &items[list->count++];
}

/* A job whose step has exited keeps its entry if another step follows. */
static struct outage_job *find(const struct outage_jobs *list, unsigned index, const char *id)
{
	for (size_t i = 0; i < list->count; i++) {
		struct outage_job *j = &list->items[i];

		if (j->index < 0 ? strcmp(json_text(j->entry, "job"), id) == 0
				 : j->index == (int)index)
			return j;
	}
	return NULL;
}

static void join(struct outage_jobs *list, struct outage_job *j, struct jobs *jobs, unsigned index,
		 uint64_t usec)
{
	j->index = (int)index;
	j->counted_usec = usec;
	j->gone_usec = 0;
	accounts_count_up(jobs, usec);
	for (size_t mode = 0; mode < MODE_COUNT; mode++)
		j->seen_stopped_usec[mode] = jobs->table[index]->stopped_usec[mode][list->cause];
}

static void describe_ranks(struct outage_job *j, const struct job *job, unsigned ranks)
{
	const struct job_facts *f = &job->facts;
	json_int_t earlier_uid = json_count(j->entry, "uid");
	/* The entry also stands for ranks that have gone, which the facts have forgotten. */
	bool several_users = f->several_users || json_is_null(json_object_get(j->entry, "uid")) ||
			     (earlier_uid && f->uid && earlier_uid != f->uid);

	set_text(j->entry, "job", job->id);
	json_object_set_new(j->entry, "uid",
			    several_users ? json_null() : json_integer(f->uid ?: earlier_uid));
	set_text(j->entry, "library", library_name(f->library));
	json_object_set_new(j->entry, "ranks",
			    json_integer(MAX(ranks, json_count(j->entry, "ranks"))));
	json_object_set_new(j->entry, "nodes", f->nodes ? json_integer(f->nodes) : json_null());
	if (!j->exited)
		json_object_set_new(
			j->entry, "seconds_before",
			json_real(clock_seconds(usec_sub(j->joined_usec, f->start_usec))));
}

/* A job that began after the drop, and has another port, may never have needed this one. */
static bool uses_port(const struct outage_jobs *list, const struct job *job)
{
	portset port = PORTSET_OF(list->slot), ports = job->facts.last.ports;

	if (list->cause != CAUSE_LINK || job->facts.start_usec <= list->start_usec || ports == port)
		return ports & port;
	return job->state.causes & 1 << CAUSE_LINK && job->state.port[CAUSE_LINK] == list->slot;
}

bool outage_jobs_follow(struct outage_jobs *list, struct jobs *jobs, uint64_t now_usec,
			bool ranks_known)
{
	bool changed = false;

	/* Ranks at the index of one that has gone are those of another step, or another job. */
	for (size_t i = 0; i < list->count; i++) {
		const struct outage_job *j = &list->items[i];

		if (j->index >= 0 && j->gone_usec && jobs->ranks[j->index].count)
			outage_jobs_count(list, jobs, j->gone_usec);
	}
	for (unsigned i = 0; i < jobs->end; i++) {
		const struct job_facts *f = &jobs->table[i]->facts;
		const struct job_ranks *ranks = &f->last;
		struct outage_job *j;

		/* The news of a drop can be read after that of an exit which followed it. */
		if (!ranks->count || (f->gone_usec && f->gone_usec <= now_usec) ||
		    (list->only != WHOLE_NODE && list->only != i) ||
		    (list->slot >= 0 && !uses_port(list, jobs->table[i])))
			continue;
		j = find(list, i, jobs->table[i]->id) ?: add(list, json_object(), now_usec);
		if (!j)
			continue;
		changed |= j->index < 0;
		if (j->index < 0)
			join(list, j, jobs, i, now_usec);
		describe_ranks(j, jobs->table[i], ranks->count);
	}
	for (size_t i = 0; ranks_known && i < list->count; i++) {
		struct outage_job *j = &list->items[i];

		if (j->index >= 0 && !j->gone_usec && !jobs->ranks[j->index].count) {
			j->gone_usec = jobs->table[j->index]->facts.gone_usec ?: now_usec;
			changed = true;
		}
	}
	return changed;
}

void outage_jobs_count(struct outage_jobs *list, struct jobs *jobs, uint64_t usec)
{
	accounts_count_up(jobs, usec);
	for (size_t i = 0; i < list->count; i++) {
		struct outage_job *j = &list->items[i];
		/* One that exits on being resumed can be missed before the port's news is read. */
		bool gone = j->gone_usec && j->gone_usec <= usec;
		uint64_t span_usec = usec_sub(gone ? j->gone_usec : usec, j->counted_usec);
		const struct job *job;

		if (j->index < 0)
			continue;
		job = jobs->table[j->index];
		j->affected_usec += span_usec;
		j->counted_usec += span_usec;
		for (size_t mode = 0; mode < MODE_COUNT; mode++) {
			j->stopped_usec[mode] += usec_sub(job->stopped_usec[mode][list->cause],
							  j->seen_stopped_usec[mode]);
			j->seen_stopped_usec[mode] = job->stopped_usec[mode][list->cause];
		}
		if (gone) {
			j->exited |= !job->facts.left_alive;
			j->index = -1;
		}
	}
}

void outage_jobs_end(struct outage_jobs *list, uint64_t usec, bool seen)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct outage_job *j = &list->items[i];

		if (j->joined_usec > usec) {
			json_decref(j->entry);
			continue;
		}
		j->survived = seen && j->index >= 0;
		j->index = -1;
		list->items[kept++] = *j;
	}
	list->count = kept;
}

json_t *outage_jobs_describe(const struct outage_jobs *list)
{
	json_t *entries = json_array();

	for (size_t i = 0; i < list->count; i++) {
		const struct outage_job *j = &list->items[i];

		json_object_set_new(j->entry, "seconds_affected",
				    json_real(clock_seconds(j->affected_usec)));
		for (size_t mode = 0; mode < MODE_COUNT; mode++)
			json_object_set_new(j->entry, stopped_keys[mode],
					    json_real(clock_seconds(
						    MIN(j->stopped_usec[mode], j->affected_usec))));
		set_text(j->entry, "outcome",
			 j->exited     ? "exited"
			 : j->survived ? "survived"
				       : NULL);
		json_array_append(entries, j->entry);
	}
	return entries;
}

void outage_jobs_inherit(struct outage_jobs *list, struct jobs *jobs, const json_t *entries,
			 uint64_t usec)
{
	json_t *entry;
	size_t i;

	json_array_foreach(entries, i, entry) {
		const char *id = json_text(entry, "job");
		struct outage_job *j = strlen(id) < JOB_ID_SIZE && text_is_escaped(id)
					       ? add(list, json_incref(entry), usec)
					       : NULL;

		if (!j)
			continue;
		j->affected_usec = outage_usec(entry, "seconds_affected");
		j->joined_usec = usec_sub(usec, j->affected_usec);
		for (size_t mode = 0; mode < MODE_COUNT; mode++)
			j->stopped_usec[mode] = outage_usec(entry, stopped_keys[mode]);
		j->exited = strcmp(json_text(entry, "outcome"), "exited") == 0;
		j->survived = strcmp(json_text(entry, "outcome"), "survived") == 0;
		if (!j->exited)
			j->index = jobs_index(jobs, id, clock_now_usec());
	}
}

void outage_jobs_free(struct outage_jobs *list)
{
	for (size_t i = 0; i < list->count; i++)
		json_decref(list->items[i].entry);
	free(list->items);
}
