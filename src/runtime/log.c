#include "runtime/log.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/uio.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/clock.h"
#include "runtime/thread.h"

#define QUEUE_BYTES_MAX (1024 * 1024)
#define FIELDS_MAX 512

struct record {
	STAILQ_ENTRY(record) link;
	int priority;
	size_t size;
	char text[]; /* "MESSAGE=...\n", then the other fields */
};

static STAILQ_HEAD(, record) queue = STAILQ_HEAD_INITIALIZER(queue);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static size_t queued_bytes, dropped;
static bool started;

static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	char ours[64];
	struct stat st;

	if (!stream || fstat(STDERR_FILENO, &st) < 0)
		return false;
	snprintf(ours, sizeof(ours), "%llu:%llu", (unsigned long long)st.st_dev,
		 (unsigned long long)st.st_ino);
	return strcmp(stream, ours) == 0;
}

static void write_record(struct record *record)
{
	struct iovec fields[FIELDS_MAX];
	char priority[] = "PRIORITY=6";
	int n = 0;

	if (!stderr_is_journal()) {
		char *message = record->text + strlen("MESSAGE=");

		/* Not through stdio, whose lock exit() would wait for. */
		fields[0] = (struct iovec){ message, strcspn(message, "\n") + 1 };
		while (writev(STDERR_FILENO, fields, 1) < 0 && errno == EINTR)
			;
		return;
	}
	priority[strlen(priority) - 1] = (char)('0' + record->priority);
	fields[n++] = (struct iovec){ priority, strlen(priority) };
	for (char *p = record->text, *end; n < FIELDS_MAX && (end = strchr(p, '\n')); p = end + 1)
		fields[n++] = (struct iovec){ p, end - p };
	sd_journal_sendv(fields, n);
}

static void *run_writer(void *data)
{
	pthread_setname_np(pthread_self(), "log");
	for (;;) {
		struct record *record;
		size_t lost = 0;

		pthread_mutex_lock(&lock);
		while (!(record = STAILQ_FIRST(&queue)))
			pthread_cond_wait(&changed, &lock);
		pthread_mutex_unlock(&lock);

		write_record(record);

		pthread_mutex_lock(&lock);
		STAILQ_REMOVE_HEAD(&queue, link);
		queued_bytes -= record->size;
		if (STAILQ_EMPTY(&queue)) {
			lost = dropped;
			dropped = 0;
			pthread_cond_broadcast(&changed);
		}
		pthread_mutex_unlock(&lock);
		free(record);
		if (lost)
			log_warning("The log did not drain, and %zu records were dropped", lost);
	}
	return NULL;
}

int log_start(void)
{
	int r = thread_start(run_writer, NULL, THREAD_STACK_SIZE);

	started = r == 0;
	return r;
}

void log_flush(void)
{
	struct timespec deadline = clock_timespec(clock_read_usec(CLOCK_REALTIME) + USEC_PER_SEC);
	struct record *record;

	if (!started) {
		STAILQ_FOREACH(record, &queue, link)
			write_record(record);
		return;
	}
	pthread_mutex_lock(&lock);
	while (!STAILQ_EMPTY(&queue) && pthread_cond_timedwait(&changed, &lock, &deadline) == 0)
		;
	pthread_mutex_unlock(&lock);
}

void log_record(int priority, const char *message, const char *fields)
{
	size_t size = sizeof("MESSAGE=\n") + strlen(message) + (fields ? strlen(fields) : 0);
	struct record *record = malloc(sizeof(*record) + size);

	if (!record)
		return;
	*record = (struct record){ .priority = priority, .size = size };
	snprintf(record->text, size, "MESSAGE=%s\n%s", message, fields ? fields : "");

	pthread_mutex_lock(&lock);
	if (queued_bytes + size > QUEUE_BYTES_MAX) {
		dropped++;
		free(record);
	} else {
		queued_bytes += size;
		STAILQ_INSERT_TAIL(&queue, record, link);
		pthread_cond_broadcast(&changed);
	}
	pthread_mutex_unlock(&lock);
}

int log_message(int priority, int error, const char *format, ...)
{
	char message[1536];
	size_t length;
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	length = strlen(message);
	if (error)
		snprintf(message + length, sizeof(message) - length, ": %s", strerror(-error));
	log_record(priority, message, NULL);
	return error;
}
