#include "slurm/reservation.h"

#include <string.h>
#include <time.h>

#include "slurm/command.h"
#include "slurm/nodes.h"
#include "slurm/query.h"

#define PREFIX "psm-quiesce-"

/* Not every version of Slurm takes brackets or commas in a name, so it is the list's FNV-1a. */
static uint32_t hash(const char *text)
{
	uint32_t h = 2166136261U;

	for (; *text; text++)
		h = (h ^ (unsigned char)*text) * 16777619U;
	return h;
}

static int refuse_overlap(json_t *set, const char *list)
{
	AUTO_JSON json_t *others = json_object();
	int r = nodes_add(others, list);
	size_t count = json_object_size(others);

	nodes_remove(others, set);
	if (r < 0 || json_object_size(others) == count)
		return r;
	return command_fail(-EBUSY,
			    "maintenance of %s is under way; name exactly those nodes to "
			    "extend or end it",
			    list);
}

int reservation_find(struct reservation *v, json_t *set, const char *list)
{
	AUTO_OUTPUT struct command_output o = { 0 };
	int r = command_run(WORDS("scontrol", "--oneliner", "show", "reservation"), &o);
	char *rest = o.out, *line;

	*v = (struct reservation){ .list = list };
	snprintf(v->name, sizeof(v->name), PREFIX "%08x", hash(list));
	while (r == 0 && (line = strtok_r(NULL, "\n", &rest))) {
		AUTO_FREE char *name = query_value(line, "ReservationName");
		AUTO_FREE char *nodes = query_value(line, "Nodes");
		AUTO_FREE char *end = query_value(line, "EndTime");
		long long until = strtoll(end, NULL, 10);

		if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
			continue;
		/* Slurm lists one that has expired for a while yet, and its name is still taken. */
		if (strcmp(name, v->name) == 0)
			v->until = until;
		else if (until > time(NULL))
			r = refuse_overlap(set, nodes);
	}
	return r;
}

int reservation_keep_until(struct reservation *v, long long until)
{
	long long now = time(NULL);
	AUTO_FREE char *name = command_word("ReservationName=%s", v->name);
	AUTO_FREE char *nodes = command_word("Nodes=%s", v->list);
	/* A time from now, unlike a date, reads the same in every time zone. */
	AUTO_FREE char *end = command_word("EndTime=now+%lld", until - now);
	int r;

	if (v->until >= until)
		return 0;
	if (v->until > now) {
		r = command_run(WORDS("scontrol", "update", name, end), NULL);
	} else {
		if (v->until)
			reservation_delete(v);
		r = command_run(WORDS("scontrol", "create", "reservation", name, "StartTime=now",
				      end, nodes, "Users=root", "Flags=MAINT,IGNORE_JOBS"),
				NULL);
	}
	if (r == 0)
		v->until = until;
	return r;
}

int reservation_delete(const struct reservation *v)
{
	AUTO_FREE char *name = command_word("ReservationName=%s", v->name);

	return command_run(WORDS("scontrol", "delete", name), NULL);
}
