#include "records/jobs.h"

#include <string.h>

#include "discover/job.h"

#define IDLE_JOBS_MAX 256 /* of each worth */
/* Transitions of a job's last ranks may be on their way for this long. */
#define SETTLE_USEC (10 * USEC_PER_SEC)

/* What is lost if a job with no rank is forgotten. */
enum worth {
	WORTH_NOTHING,
	WORTH_LOGGED_ACCOUNT,
	WORTH_ANNOUNCEMENT,
	WORTH_OPEN_ACCOUNT,
	WORTH_COUNT,
};

int jobs_init(struct jobs *jobs, struct events *events, const struct port_table *ports)
{
	jobs->events = events;
	jobs->ports = ports;
	jobs->table[0] = calloc(1, sizeof(struct job));
	jobs->end = 1;
	return jobs->table[0] ? 0 : -ENOMEM;
}

int jobs_find(const struct jobs *jobs, const char *id)
{
	if (!id[0])
		return 0;
	for (unsigned i = 1; i < jobs->end; i++) {
		const struct job *job = jobs->table[i];

		if (strcmp(job->id, id) == 0 || strcmp(job->sluid, id) == 0)
			return (int)i;
	}
	/* A job is entered under whichever spelling came first: a hook's or its cgroup's. */
	for (unsigned i = 1; i < jobs->end; i++)
		if (job_id_matches(id, jobs->table[i]->id) ||
		    job_id_matches(jobs->table[i]->id, id))
			return (int)i;
	return -1;
}

/* Release 0.1.0 stored only the SLUID that a prolog gave. */
bool jobs_is_announced(const struct job *job)
{
	return job->started || (job->sluid[0] && !job->ended);
}

static enum worth worth_of(const struct job *job)
{
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (job->accounts[cause].episodes)
			return job->ended ? WORTH_LOGGED_ACCOUNT : WORTH_OPEN_ACCOUNT;
	return jobs_is_announced(job) ? WORTH_ANNOUNCEMENT : WORTH_NOTHING;
}

bool jobs_has_record(const struct job *job)
{
	return job->state.causes || worth_of(job) != WORTH_NOTHING;
}

void jobs_begin_run(struct job *job)
{
	memset(job->accounts, 0, sizeof(job->accounts));
	job->past_count = 0;
	job->ended = false;
}

/* An unused index, or that of an idle job. Only jobs of its own worth can push one out early. */
static int find_room(struct jobs *jobs, uint64_t now_usec)
{
	unsigned oldest[WORTH_COUNT] = { 0 }, idle[WORTH_COUNT] = { 0 };

	for (unsigned i = 1; i < jobs->end; i++) {
		const struct job *job = jobs->table[i];
		enum worth worth = worth_of(job);

		if (jobs->ranks[i].count || job->state.causes || now_usec < job->pinned_usec)
			continue;
		if (worth == WORTH_NOTHING && now_usec - job->used_usec > SETTLE_USEC)
			return (int)i;
		if (idle[worth]++ == 0 || job->used_usec < jobs->table[oldest[worth]]->used_usec)
			oldest[worth] = i;
	}
	for (enum worth worth = 0; worth < WORTH_COUNT; worth++)
		if (idle[worth] >= (jobs->end < JOBS_MAX ? IDLE_JOBS_MAX : 1))
			return (int)oldest[worth];
	return jobs->end < JOBS_MAX ? (int)jobs->end : -1;
}

int jobs_index(struct jobs *jobs, const char *id, uint64_t now_usec)
{
	int index = jobs_find(jobs, id);

	if (index < 0) {
		index = find_room(jobs, now_usec);
		if (index < 0)
			return -1;
		if (!jobs->table[index] && !(jobs->table[index] = calloc(1, sizeof(struct job))))
			return -1;
		free(jobs->table[index]->past);
		*jobs->table[index] = (struct job){ 0 };
		COPY_STRING(jobs->table[index]->id, id);
		jobs->end = MAX(jobs->end, (unsigned)index + 1);
	}
	jobs->table[index]->used_usec = now_usec;
	return index;
}

static bool has_had_its_share(const struct jobs *jobs, uid_t uid)
{
	unsigned count = 0;

	for (unsigned i = 1; i < jobs->end; i++)
		count += jobs->ranks[i].count && jobs->table[i]->owner == uid;
	return count >= JOBS_PER_USER_MAX;
}

unsigned jobs_take_rank(struct jobs *jobs, const char *id, const struct job_facts *rank,
			bool is_new, uint64_t now_usec)
{
	bool refused = rank->uid && jobs_find(jobs, id) < 0 && has_had_its_share(jobs, rank->uid);
	int index = refused ? 0 : MAX(jobs_index(jobs, id, now_usec), 0);
	struct job *job = jobs->table[index];

	if (is_new && job->ended && !jobs->ranks[index].count) /* requeued, with no prolog */
		jobs_begin_run(job);
	jobs_note_rank(jobs, index, rank);
	/* Until the ranks have been counted afresh, this keeps the index from going to another. */
	jobs->ranks[index].count++;
	if (index && rank->uid)
		job->owner = rank->uid;
	return index;
}

int jobs_pair(struct jobs *jobs, const char *id, const char *sluid, uint64_t now_usec)
{
	int by_id = jobs_find(jobs, id), index = sluid[0] ? jobs_find(jobs, sluid) : -1;

	/* With PrologFlags=NoHold its ranks can be there first, known by their cgroup's name. */
	if (index < 0 && (index = jobs_index(jobs, id, now_usec)) < 0)
		return -1;
	/* An earlier run of a requeued job gives up the ID, and goes by its own SLUID. */
	if (by_id >= 0 && by_id != index)
		memcpy(jobs->table[by_id]->id, jobs->table[by_id]->sluid, SLUID_SIZE);
	COPY_STRING(jobs->table[index]->id, id);
	if (sluid[0])
		COPY_STRING(jobs->table[index]->sluid, sluid);
	return index;
}

void jobs_start(struct jobs *jobs, const char *id, const char *sluid, uint64_t now_usec)
{
	bool same_run = sluid[0] && jobs_find(jobs, sluid) >= 0;
	int index = jobs_pair(jobs, id, sluid, now_usec);
	struct job *job;

	if (index < 0)
		return;
	job = jobs->table[index];
	/* The epilog of the last run may never have come, and this prolog may follow the ranks. */
	same_run |= !job->started && jobs->ranks[index].count;
	if (job->ended || !same_run)
		jobs_begin_run(job);
	job->started = true;
}

bool jobs_is_visible(const struct jobs *jobs, int index, uid_t uid)
{
	return index >= 0 && (uid == 0 || (index > 0 && jobs->table[index]->owner == uid));
}

json_t *jobs_on_port(const struct jobs *jobs, unsigned port)
{
	json_t *list = json_array();

	for (unsigned i = 1; i < jobs->end; i++)
		if (jobs->ranks[i].ports & PORTSET_OF(port))
			json_array_append_new(list, json_string(jobs->table[i]->id));
	return list;
}

json_t *jobs_of_user(const struct jobs *jobs, uid_t uid)
{
	json_t *list = json_array();

	for (unsigned i = 1; i < jobs->end; i++)
		if (jobs_is_visible(jobs, (int)i, uid))
			json_array_append_new(list, json_string(jobs->table[i]->id));
	return list;
}

void jobs_note_rank(struct jobs *jobs, unsigned index, const struct job_facts *rank)
{
	struct job_facts *f = &jobs->table[index]->facts;

	if (!jobs->ranks[index].count)
		*f = *rank;
	f->library = rank->library;
	f->nodes = MAX(f->nodes, rank->nodes);
	f->start_usec = MIN(f->start_usec, rank->start_usec);
	f->several_users |= f->uid && rank->uid && f->uid != rank->uid;
	f->uid = f->uid ?: rank->uid;
}

void jobs_follow_ranks(struct jobs *jobs, uint64_t now_usec)
{
	for (unsigned i = 0; i < jobs->end; i++) {
		struct job_facts *f = &jobs->table[i]->facts;

		if (jobs->ranks[i].count)
			f->last = jobs->ranks[i];
		f->gone_usec = jobs->ranks[i].count || !f->last.count ? 0 : f->gone_usec ?: now_usec;
	}
}
