#include "slurm/giveup.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "runtime/log.h"
#include "slurm/command.h"
#include "slurm/query.h"

#define STATE_DIRECTORY "/var/lib/psm-quiesce-slurm"

/* Holds the port's name while the node may be drained for it. A drain outlasts a reboot. */
#define DRAINED_PATH STATE_DIRECTORY "/drained"

/* Takes the port's name, and is followed by a time span. */
#define REASON "psm-quiesce: gave up on %s, which was down for "

void giveup_load(struct giveup *g)
{
	g->is_drained = file_read_line(AT_FDCWD, DRAINED_PATH, g->port, sizeof(g->port)) > 0;
	if (!g->is_drained)
		g->port[0] = '\0';
}

void giveup_follow(struct giveup *g, const struct loss *loss)
{
	if (!g->port[0])
		COPY_STRING(g->port, loss->unattended_port);
	/* The time starts again after a hold, or after the link has been back. */
	if (strcmp(g->port, loss->unattended_port) == 0)
		g->down_since = MAX(g->down_since, loss->unattended_since);
}

static long long deadline(long long down_since, const struct settings_slurm *s)
{
	return down_since && s->give_up_after_usec != USEC_NEVER
		       ? down_since + (long long)howmany(s->give_up_after_usec, USEC_PER_SEC)
		       : 0;
}

long long giveup_deadline(const struct loss *loss, const struct settings_slurm *s)
{
	return deadline(loss->unattended_since, s);
}

/* The JSON that psm-quiesce prints, whatever its exit status; NULL if there is none. */
static json_t *ask(const char *const *words)
{
	AUTO_OUTPUT struct command_output o = { 0 };

	command_run(words, &o);
	return o.out ? json_loads(o.out, 0, NULL) : NULL;
}

static bool is_down(const char *port)
{
	AUTO_JSON json_t *verdict =
		ask(WORDS("psm-quiesce", "wait-active", port, "--timeout=0s", "--json"));

	return json_is_false(json_object_get(verdict, "healthy"));
}

static json_t *check(void)
{
	return ask(WORDS("psm-quiesce", "check", "--json"));
}

/* A new copy of the node's reason, which is empty if it is in service. NULL on failure. */
static char *read_reason(void)
{
	AUTO_FREE char *node = command_word("--nodes=%s", query_own_node());
	AUTO_JSON json_t *rows = NULL;
	int r = query_table(WORDS("sinfo", "--local", "--all", "--Node", node),
			    WORDS("Reason", "StateLong"), &rows);
	const char *text = json_text(json_array_get(rows, 0), "Reason");
	const char *state = json_text(json_array_get(rows, 0), "StateLong");

	if (r == 0 && !json_array_size(rows))
		r = command_fail(-ENXIO, "Slurm has no node named %s", query_own_node());
	if (r < 0)
		return NULL;
	if (strcmp(text, "none") == 0 && !strstr(state, "drain") && !strstr(state, "down"))
		text = "";
	return command_word("%s", text);
}

/* Someone who has added a remark to our reason has taken the drain over. */
static bool is_ours(const char *reason, const char *port)
{
	AUTO_FREE char *start = command_word(REASON, port);
	const char *cause;
	uint64_t usec;

	return strncmp(reason, start, strlen(start)) == 0 &&
	       timespan_parse(reason + strlen(start), &usec, &cause) == 0;
}

static int update_node(const char *state, const char *reason)
{
	AUTO_FREE char *node = command_word("NodeName=%s", query_own_node());

	return command_run(WORDS("scontrol", "update", node, state, reason), NULL);
}

static int drain(struct giveup *g, const struct settings_slurm *s)
{
	char span[TIMESPAN_SIZE];
	AUTO_FREE char *ours = command_word("Reason=" REASON "%s", g->port,
					    timespan_format(span, s->give_up_after_usec));
	AUTO_FREE char *reason = read_reason();
	int r;

	if (!reason)
		return -EREMOTEIO;
	/* Record first: an update that timed out may still be applied. */
	mkdir(STATE_DIRECTORY, 0700);
	r = file_replace(DRAINED_PATH, 0644, g->port, strlen(g->port));
	if (r < 0)
		log_warning_errno(r,
				  "After a restart nothing will undrain the node: " DRAINED_PATH);
	r = reason[0] ? 0 : update_node("State=DRAIN", ours);
	if (r == 0)
		log_warning("Gave up on %s after %s; %s", g->port, span,
			    reason[0] ? "the node is out of service already" : "drained the node");
	g->is_drained = r == 0;
	return r;
}

static int undrain(struct giveup *g)
{
	AUTO_JSON json_t *verdict = check();
	AUTO_FREE char *reason = NULL;
	int r;

	/* Only the daemon knows whether the port has flapped. */
	if (!json_flag(verdict, "healthy") || !json_flag(verdict, "daemon"))
		return 0;
	reason = read_reason();
	if (!reason)
		return -EREMOTEIO;
	if (is_ours(reason, g->port)) {
		r = update_node("State=UNDRAIN", NULL);
		if (r < 0)
			return r;
		log_info("%s is back; undrained the node", g->port);
	}
	unlink(DRAINED_PATH);
	*g = (struct giveup){ 0 };
	return 0;
}

int giveup_tend(struct giveup *g, const struct settings_slurm *s, long long now)
{
	long long at = deadline(g->down_since, s);
	AUTO_JSON json_t *verdict = NULL;

	if (!g->port[0])
		return 0;
	if (!is_down(g->port)) {
		if (access(DRAINED_PATH, F_OK) == 0 || g->is_drained)
			return undrain(g);
		*g = (struct giveup){ 0 };
		return 0;
	}
	if (g->is_drained || !at || now < at)
		return 0;
	verdict = check();
	return json_flag(verdict, "maintenance") ? 0 : drain(g, s);
}

int giveup_requeue(struct giveup *g, struct credit *c, const struct settings_slurm *s,
		   long long now)
{
	AUTO_FREE char *text = command_word(
		"this job is being requeued, because the fabric link %s of %s has not come back.",
		c->loss.unattended_port, query_own_node());
	const json_t *leader = json_array_get(c->parts, 0);
	int r;

	/* The node is drained first, or the job could start again on it. */
	if (!g->is_drained) {
		COPY_STRING(g->port, c->loss.unattended_port);
		g->down_since = c->loss.unattended_since;
	}
	r = giveup_tend(g, s, now);
	if (r < 0)
		return r;
	if (!query_number(leader, "BatchFlag") || !query_number(leader, "Requeue")) {
		log_warning("Job %s cannot be requeued, so it goes on waiting for %s", c->id,
			    c->loss.unattended_port);
		return 0;
	}
	if (s->notify)
		credit_notify(c, text);
	/* Look once more, and last of all: a requeue that comes late would kill the next run. */
	r = credit_look(c);
	if (r < 0)
		return r;
	if (!c->loss.unattended_since || !is_down(c->loss.unattended_port))
		return command_fail(-EAGAIN, "its link is back");
	leader = json_array_get(c->parts, 0);
	r = command_run(
		WORDS("scontrol", "requeue",
		      json_text(leader, json_array_size(c->parts) > 1 ? "JobID" : "JobArrayID")),
		NULL);
	if (r == 0)
		log_warning("Requeued job %s, as %s has not come back", c->id,
			    c->loss.unattended_port);
	return r;
}
