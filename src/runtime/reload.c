#include "runtime/reload.h"

#include <semaphore.h>
#include <string.h>

#include "runtime/log.h"
#include "runtime/timer.h"

#define FIRST_LOOKUP_USEC USEC_PER_SEC
#define LOOKUP_PAUSE_MIN_USEC (250 * USEC_PER_MSEC)
#define LOOKUP_PAUSE_MAX_USEC USEC_PER_MIN

struct reading {
	struct work work;
	struct reload *reload;
	const char *path;
	const struct settings *earlier; /* only the end of this reading can replace them */
	struct settings *settings;      /* NULL if refused */
	size_t missing_uids;
	char error[SETTINGS_MESSAGE_SIZE];
};

/* A lookup of the exempt users that have no UID yet. */
struct lookup {
	struct work work;
	struct reload *reload;
	struct edition *edition;
	bool first;
	size_t missing_uids;
	sem_t answered;
};

void reload_release(struct edition *edition)
{
	if (!edition || --edition->users > 0)
		return;
	settings_free(edition->settings);
	free(edition);
}

static void warn(const char *message)
{
	log_warning("%s", message);
}

static void look_up_later(struct reload *reload)
{
	timer_set(reload->lookup_timer, reload->current->missing_uids
						? clock_now_usec() + reload->lookup_pause_usec
						: USEC_NEVER);
	reload->lookup_pause_usec = MIN(2 * reload->lookup_pause_usec, LOOKUP_PAUSE_MAX_USEC);
}

static void look_up(struct work *work)
{
	struct lookup *l = (struct lookup *)work;

	l->missing_uids =
		settings_resolve_users(l->edition->settings, NULL, l->first ? warn : NULL);
	sem_post(&l->answered);
}

static void take_lookup(struct work *work)
{
	struct lookup *l = (struct lookup *)work;
	struct reload *reload = l->reload;
	bool found = l->missing_uids < l->edition->missing_uids;

	l->edition->missing_uids = l->missing_uids;
	if (l->edition == reload->current) {
		look_up_later(reload);
		if (found)
			reload->users_found(reload->data);
	}
	reload_release(l->edition);
	free(l);
}

static struct lookup *start_lookup(struct reload *reload, bool first)
{
	struct lookup *l = malloc(sizeof(*l));

	if (!l) {
		look_up_later(reload);
		return NULL;
	}
	*l = (struct lookup){
		{ .run = look_up, .done = take_lookup }, reload, reload->current, .first = first
	};
	l->edition->users++;
	sem_init(&l->answered, 0, 0);
	workers_submit(reload->workers, &l->work);
	return l;
}

static int on_lookup_timer(sd_event_source *source, uint64_t usec, void *data)
{
	start_lookup(data, false);
	return 0;
}

static int put_in_force(struct reload *reload, struct settings *settings, size_t missing_uids)
{
	struct edition *edition = malloc(sizeof(*edition));

	if (!edition) {
		settings_free(settings);
		return -ENOMEM;
	}
	*edition = (struct edition){ settings, 1, missing_uids };
	reload_release(reload->current);
	reload->current = edition;
	reload->lookup_pause_usec = LOOKUP_PAUSE_MIN_USEC;
	return 0;
}

int reload_init(struct reload *reload, sd_event *loop, struct settings *settings)
{
	struct timespec limit = clock_timespec(clock_read_usec(CLOCK_REALTIME) + FIRST_LOOKUP_USEC);
	struct lookup *l;
	int r;

	if ((r = put_in_force(reload, settings, settings->exempt_users.count)) < 0 ||
	    (r = timer_new(loop, &reload->lookup_timer, on_lookup_timer, reload)) < 0)
		return r;
	l = reload->current->missing_uids ? start_lookup(reload, true) : NULL;
	if (l && TEMP_FAILURE_RETRY(sem_timedwait(&l->answered, &limit)) < 0)
		warn("exempt_users: the user database is slow; a name exempts nobody until it "
		     "answers");
	return 0;
}

static void read_settings(struct work *work)
{
	struct reading *r = (struct reading *)work;

	if (settings_load(r->path, &r->settings, r->error) == 0)
		r->missing_uids = settings_resolve_users(r->settings, r->earlier, warn);
}

static void apply_settings(struct work *work)
{
	struct reading *r = (struct reading *)work;
	struct reload *reload = r->reload;

	if (r->settings && put_in_force(reload, r->settings, r->missing_uids) < 0)
		COPY_STRING(r->error, strerror(ENOMEM));
	else if (r->settings)
		look_up_later(reload);
	COPY_STRING(reload->error, r->error);
	free(r);

	reload->done(reload->data);
	reload->finished = reload->started;
	if (reload->again)
		reload_start(reload);
}

uint64_t reload_start(struct reload *reload)
{
	struct reading *r;

	reload->again = reload->started != reload->finished;
	if (reload->again)
		return reload->started + 1;

	r = malloc(sizeof(*r));
	if (!r) {
		COPY_STRING(reload->error, strerror(ENOMEM));
		return reload->finished;
	}
	*r = (struct reading){ { .run = read_settings, .done = apply_settings },
			       reload,
			       .path = reload->path,
			       .earlier = reload->current->settings };
	workers_submit(reload->workers, &r->work);
	return ++reload->started;
}
