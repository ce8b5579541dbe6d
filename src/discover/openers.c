#include "discover/openers.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/inotify.h>

#include "runtime/log.h"
#include "runtime/timer.h"

#ifndef FAN_REPORT_FID
#define FAN_REPORT_FID 0x200 /* Linux 5.1 */
#endif

/*
 * Anyone may open the device files, in a loop if they like. After each read we rest, while the
 * kernel merges what one process does; its queue overflowing only costs a search.
 */
#define REST_USEC (2 * USEC_PER_MSEC)

struct openers {
	openers_fn *seen;
	void *data;
	int fanotify, inotify;
	bool told_of_inotify;
	sd_event_source *sources[2], *rest_timer;
};

static void listen_to_all(struct openers *o, int enabled)
{
	for (size_t i = 0; i < ARRAY_SIZE(o->sources); i++)
		if (o->sources[i])
			sd_event_source_set_enabled(o->sources[i], enabled);
}

static void rest(struct openers *o)
{
	listen_to_all(o, SD_EVENT_OFF);
	timer_within(o->rest_timer, REST_USEC);
}

static int on_rested(sd_event_source *source, uint64_t usec, void *data)
{
	listen_to_all(data, SD_EVENT_ON);
	return 0;
}

static int on_fanotify(sd_event_source *source, int fd, uint32_t events, void *data)
{
	struct openers *o = data;
	struct fanotify_event_metadata event;
	char buffer[4096];
	ssize_t n = read(fd, buffer, sizeof(buffer));

	/* With file handles the events are aligned to four bytes only, so each is copied out. */
	for (ssize_t at = 0; at + (ssize_t)sizeof(event) <= n; at += event.event_len) {
		memcpy(&event, buffer + at, sizeof(event));
		if (event.mask & FAN_Q_OVERFLOW)
			o->seen(o->data, 0, true);
		else if (event.pid > 0) /* 0: outside our PID namespace */
			o->seen(o->data, event.pid, event.mask & FAN_OPEN);
	}
	rest(o);
	return 0;
}

static int on_inotify(sd_event_source *source, int fd, uint32_t events, void *data)
{
	struct openers *o = data;
	struct inotify_event queue[256]; /* events on a file carry no name */
	ssize_t n = read(fd, queue, sizeof(queue));
	uint32_t mask = 0;

	for (ssize_t i = 0; i < n / (ssize_t)sizeof(*queue); i++)
		mask |= queue[i].mask;
	o->seen(o->data, 0, mask & (IN_OPEN | IN_Q_OVERFLOW));
	rest(o);
	return 0;
}

int openers_new(sd_event *loop, openers_fn *seen, void *data, struct openers **out)
{
	struct openers *o = *out = malloc(sizeof(*o));
	int r;

	if (!o)
		return -ENOMEM;
	*o = (struct openers){ .seen = seen, .data = data };
	o->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (o->inotify < 0)
		return negative_errno();
	r = sd_event_add_io(loop, &o->sources[0], o->inotify, EPOLLIN, on_inotify, o);

	/* Without FAN_REPORT_FID a mark on a device file is accepted and reports nothing. */
	o->fanotify = fanotify_init(FAN_CLASS_NOTIF | FAN_REPORT_FID | FAN_NONBLOCK | FAN_CLOEXEC,
				    O_RDONLY);
	if (r >= 0 && o->fanotify >= 0)
		r = sd_event_add_io(loop, &o->sources[1], o->fanotify, EPOLLIN, on_fanotify, o);
	return r < 0 ? r : timer_new(loop, &o->rest_timer, on_rested, o);
}

void openers_watch(struct openers *o, const struct device_file *files, int count)
{
	for (int i = 0; i < count; i++) {
		const char *path = files[i].path;

		if (o->fanotify >= 0 && fanotify_mark(o->fanotify, FAN_MARK_ADD,
						      FAN_OPEN | FAN_CLOSE, AT_FDCWD, path) == 0)
			continue;
		if (inotify_add_watch(o->inotify, path, IN_OPEN | IN_CLOSE) < 0) {
			if (errno != ENOENT)
				log_errno(-errno,
					  "Cannot watch %s, so its ranks will be found only "
					  "after a link has dropped",
					  path);
		} else if (!o->told_of_inotify) {
			log_info("No fanotify file handles here; each open of %s prompts a search "
				 "of /proc",
				 path);
			o->told_of_inotify = true;
		}
	}
}
