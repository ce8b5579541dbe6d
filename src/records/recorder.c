#include "records/recorder.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "records/adapters.h"
#include "runtime/log.h"
#include "runtime/thread.h"

#define PAUSE_USEC (100 * USEC_PER_MSEC)
#define RETRY_USEC (2 * USEC_PER_SEC)
#define RETRY_MAX_USEC USEC_PER_MIN
#define SLOW_USEC (5 * USEC_PER_SEC)
#define LAST_WRITE_USEC (500 * USEC_PER_MSEC)
#define REFRESH_MIN_USEC (4 * USEC_PER_SEC)
#define REFRESH_MAX_USEC (10 * USEC_PER_MIN)

static const struct archive archive = { STATE_DIR, ARCHIVE_DIRECTORY_BYTES };

struct writing {
	struct work work;
	struct recorder *recorder; /* NULL once the result has been taken */
	char *finished, *ongoing;
	char *ports; /* NULL if they have not changed */
	bool first;
	uint64_t changes;

	bool read, appended;
	json_t *remembered;
	int error;
	sem_t written, ended;
};

/* A full disk must not keep the ports' past from being read, so that comes first. */
static void write_all(struct writing *w)
{
	int r = w->first ? archive_read_ports(&archive, &w->remembered) : 0;

	w->read = w->first && r == 0;
	if (r == 0 && w->first)
		r = archive_close_abandoned(&archive, w->finished, w->ongoing);
	if (r == 0 && w->finished[0])
		r = archive_append(&archive, w->finished);
	w->appended = r == 0;
	r = r ?: archive_set_ongoing(&archive, w->ongoing);
	w->error = r ?: w->ports ? archive_write_ports(&archive, w->ports) : 0;
}

/*
 * Not even SIGKILL ends a wait for a local disk. A thread in such a wait must not keep the ledger's
 * lock and the sockets from the next daemon, so this one lets go of the descriptors first.
 */
static void *write_apart(void *data)
{
	struct writing *w = data;

	if (unshare(CLONE_FILES) == 0)
		file_close_all();
	write_all(w);
	sem_post(&w->written);
	return NULL;
}

static void run_writing(struct work *work)
{
	struct writing *w = (struct writing *)work;
	int r = thread_start(write_apart, w, THREAD_STACK_SIZE);

	if (r < 0)
		w->error = r;
	else
		TEMP_FAILURE_RETRY(sem_wait(&w->written));
	sem_post(&w->ended);
}

/* If /run is full, only a successor is the worse for it. */
static void copy_to_run(const char *path, const char *text)
{
	if (!text[0] || file_replace(path, 0600, text, strlen(text)) < 0)
		unlink(path);
}

static void take_result(struct recorder *r)
{
	struct writing *w = r->writing;
	size_t length = strlen(w->finished);

	if (w->read && !r->health->remembered)
		adapters_recall(r->health, r->ports, w->remembered);
	r->abandoned_closed |= w->appended;
	if (w->appended && length) {
		memmove(r->unwritten, r->unwritten + length, strlen(r->unwritten + length) + 1);
		copy_to_run(UNWRITTEN_PATH, r->unwritten);
	}
	if (w->error == 0 && w->ports) {
		free(r->ports_written);
		r->ports_written = w->ports;
		w->ports = NULL;
	}
	if (w->error && !r->error)
		log_warning_errno(
			w->error,
			"Cannot write the record of outages in " STATE_DIR
			"; it is kept until that works, and ranks are protected all the same");
	if (!r->error)
		r->failed_usec = clock_now_usec();
	r->changes_written = w->changes;
	r->error = w->error;
	r->ended_usec = clock_now_usec();
	r->writing = NULL;
	w->recorder = NULL;
}

static void free_writing(struct writing *w)
{
	free(w->finished);
	free(w->ongoing);
	free(w->ports);
	json_decref(w->remembered);
	free(w);
}

static void end_writing(struct work *work)
{
	struct writing *w = (struct writing *)work;
	struct recorder *r = w->recorder;

	take_result(r);
	free_writing(w);
	r->changed(r->data);
}

/* What is to be remembered of the ports, as a new string, or NULL if that is on the disk. */
static char *changed_ports(const struct recorder *r)
{
	AUTO_JSON json_t *ports = r->health->remembered ? adapters_describe(r->health) : NULL;
	char *text = json_dumps(ports, JSON_FLAGS);

	if (!text || !r->ports_written || strcmp(text, r->ports_written) != 0)
		return text;
	free(text);
	return NULL;
}

/* Takes ports. */
static void start_writing(struct recorder *r, char *ports, uint64_t now_usec)
{
	struct writing *w = calloc(1, sizeof(*w));

	if (!w) {
		free(ports);
		return;
	}
	*w = (struct writing){ { .run = run_writing, .done = end_writing },
			       r,
			       strdup(r->unwritten),
			       strdup(r->ongoing),
			       ports,
			       .first = !r->abandoned_closed,
			       .changes = r->health->outages.changes };
	if (!w->finished || !w->ongoing) {
		free_writing(w);
		return;
	}
	sem_init(&w->written, 0, 0);
	sem_init(&w->ended, 0, 0);
	r->writing = w;
	r->started_usec = now_usec;
	workers_submit(r->workers, &w->work);
}

static void keep_unwritten(struct recorder *r, const char *lines)
{
	size_t had = strlen(r->unwritten), length = strlen(lines);
	char *all = had + length > RECORDER_UNWRITTEN_MAX ? NULL
							  : realloc(r->unwritten, had + length + 1);

	if (all) {
		memcpy(all + had, lines, length + 1);
		r->unwritten = all;
		copy_to_run(UNWRITTEN_PATH, all);
		return;
	}
	if (!r->lost)
		log_error("Outages are being left out of the record, because " STATE_DIR
			  " has not taken the earlier ones");
	for (; *lines; lines++)
		r->lost += *lines == '\n';
}

/* Returns when the outages want to be looked at again. */
static uint64_t collect(struct recorder *r, uint64_t now_usec)
{
	AUTO_FREE char *finished = NULL;
	char *ongoing = NULL;
	size_t finished_length, ongoing_length;
	FILE *out[] = { open_memstream(&finished, &finished_length),
			open_memstream(&ongoing, &ongoing_length) };
	uint64_t again_usec = out[0] && out[1]
				      ? outages_print(&r->health->outages, now_usec, out[0], out[1])
				      : now_usec + RETRY_USEC;

	cleanup_fclose(&out[0]);
	cleanup_fclose(&out[1]);
	if (!finished || !ongoing) {
		free(ongoing);
		return again_usec;
	}
	if (finished[0])
		keep_unwritten(r, finished);
	if (strcmp(ongoing, r->ongoing) != 0)
		copy_to_run(ONGOING_PATH, ongoing);
	free(r->ongoing);
	r->ongoing = ongoing;
	return again_usec;
}

/* The length of an outage that a reboot cuts short is on record to within a tenth. */
static bool is_due(const struct recorder *r, uint64_t now_usec)
{
	uint64_t refresh_usec = MIN(MAX(usec_sub(now_usec, r->changed_usec) / 10, REFRESH_MIN_USEC),
				    REFRESH_MAX_USEC);

	return !r->abandoned_closed || r->error || r->unwritten[0] ||
	       r->changes_written != r->health->outages.changes ||
	       (r->ongoing[0] && now_usec >= r->started_usec + refresh_usec);
}

/* A disk that is read-only for good must not keep an idle node busy. */
static uint64_t pause_usec(const struct recorder *r)
{
	uint64_t failing_usec = usec_sub(r->ended_usec, r->failed_usec);

	return r->error ? MIN(MAX(failing_usec / 4, RETRY_USEC), RETRY_MAX_USEC) : PAUSE_USEC;
}

uint64_t recorder_update(struct recorder *r, uint64_t now_usec)
{
	uint64_t again_usec = collect(r, now_usec);
	uint64_t from_usec = r->ended_usec + pause_usec(r);
	char *ports;

	if (r->writing)
		return recorder_is_behind(r, now_usec)
			       ? again_usec
			       : MIN(again_usec, r->started_usec + SLOW_USEC);
	if (r->changes_written != r->health->outages.changes)
		r->changed_usec = now_usec;
	ports = changed_ports(r);
	if (!ports && !is_due(r, now_usec))
		return again_usec;
	if (now_usec < from_usec) {
		free(ports);
		return MIN(again_usec, from_usec);
	}
	start_writing(r, ports, now_usec);
	return MIN(again_usec, now_usec + SLOW_USEC);
}

/* The event loop has ended, so the writing is never freed. */
static bool await_writing(struct recorder *r)
{
	uint64_t left_usec = usec_sub(r->started_usec + LAST_WRITE_USEC, clock_now_usec());
	struct timespec limit = clock_timespec(clock_read_usec(CLOCK_REALTIME) + left_usec);

	if (r->writing && TEMP_FAILURE_RETRY(sem_timedwait(&r->writing->ended, &limit)) == 0)
		take_result(r);
	return !r->writing;
}

void recorder_finish(struct recorder *r)
{
	char *ports;

	if (!await_writing(r))
		return;
	ports = changed_ports(r);
	if (ports || r->ongoing[0] || is_due(r, clock_now_usec()))
		start_writing(r, ports, clock_now_usec());
	await_writing(r);
}

bool recorder_is_behind(const struct recorder *r, uint64_t now_usec)
{
	return r->error || (r->writing && now_usec >= r->started_usec + SLOW_USEC);
}

json_t *recorder_warning(const struct recorder *r, uint64_t now_usec)
{
	if (recorder_is_behind(r, now_usec))
		return json_sprintf("the record of outages is waiting for " STATE_DIR ": %s",
				    r->error ? strerror(-r->error) : "it does not answer");
	if (r->lost)
		return json_sprintf("%llu outages were left out of the record while " STATE_DIR
				    " could not be written",
				    (unsigned long long)r->lost);
	return NULL;
}

int recorder_init(struct recorder *r)
{
	if (file_read_all(AT_FDCWD, UNWRITTEN_PATH, &r->unwritten) < 0)
		r->unwritten = strdup("");
	if (file_read_all(AT_FDCWD, ONGOING_PATH, &r->ongoing) < 0)
		r->ongoing = strdup("");
	if (!r->unwritten || !r->ongoing)
		return -ENOMEM;
	outages_inherit(&r->health->outages, r->ongoing, strlen(r->ongoing));
	return 0;
}
