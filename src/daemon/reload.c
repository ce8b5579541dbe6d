#include "daemon/reload.h"

#include <string.h>

#include "daemon/control.h"
#include "daemon/daemon.h"
#include "daemon/events.h"
#include "daemon/publish.h"

struct reading {
	struct work work;
	struct daemon *daemon;
	const char *path;
	struct settings *settings; /* NULL if refused */
	char error[SETTINGS_MESSAGE_SIZE];
};

void reload_release(struct edition *edition)
{
	if (!edition || --edition->users > 0)
		return;
	settings_free(edition->settings);
	free(edition);
}

static void warn(const char *message, void *data)
{
	log_warning("%s", message);
}

static int put_in_force(struct daemon *d, struct settings *settings)
{
	struct edition *edition = malloc(sizeof(*edition));

	if (!edition) {
		settings_free(settings);
		return -ENOMEM;
	}
	*edition = (struct edition){ settings, 1 };
	reload_release(d->reload.current);
	d->reload.current = edition;
	guard_configure(d->guard, settings, daemon_mode(d));
	return 0;
}

int reload_init(struct daemon *d, const char *path, struct settings *settings)
{
	int r = settings_resolve_users(settings, warn, NULL);

	d->reload.path = path;
	return r < 0 ? r : put_in_force(d, settings);
}

static void read_settings(struct work *work)
{
	struct reading *r = (struct reading *)work;
	struct settings *settings;

	if (settings_load(r->path, &settings, r->error) < 0)
		return;
	if (settings_resolve_users(settings, warn, NULL) < 0) {
		COPY_STRING(r->error, "exempt_users cannot be looked up");
		settings_free(settings);
		return;
	}
	r->settings = settings;
}

static void apply_settings(struct work *work)
{
	struct reading *r = (struct reading *)work;
	struct daemon *d = r->daemon;

	if (r->settings)
		COPY_STRING(r->error, put_in_force(d, r->settings) < 0 ? strerror(ENOMEM) : "");
	COPY_STRING(d->reload.error, r->error);
	free(r);

	if (d->reload.error[0]) {
		events_emit(d, EVENT_RELOAD_FAILED, 0, NULL, "The old settings stay: %s",
			    d->reload.error);
	} else {
		events_emit(d, EVENT_RELOAD, 0, NULL, "Settings reloaded; mode %s",
			    mode_name(daemon_mode(d)));
		fabric_rescan(d);
		publish_soon(d);
	}
	d->reload.finished = d->reload.started;
	if (d->reload.again)
		reload_start(d);
	control_wake(d);
}

uint64_t reload_start(struct daemon *d)
{
	struct reading *r;

	d->reload.again = d->reload.started != d->reload.finished;
	if (d->reload.again)
		return d->reload.started + 1;

	r = malloc(sizeof(*r));
	if (!r) {
		COPY_STRING(d->reload.error, strerror(ENOMEM));
		return d->reload.finished;
	}
	*r = (struct reading){ { .run = read_settings, .done = apply_settings },
			       d,
			       .path = d->reload.path };
	workers_submit(d->workers, &r->work);
	return ++d->reload.started;
}
