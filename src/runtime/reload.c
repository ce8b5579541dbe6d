#include "runtime/reload.h"

#include <string.h>

#include "runtime/log.h"

struct reading {
	struct work work;
	struct reload *reload;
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

static int put_in_force(struct reload *reload, struct settings *settings)
{
	struct edition *edition = malloc(sizeof(*edition));

	if (!edition) {
		settings_free(settings);
		return -ENOMEM;
	}
	*edition = (struct edition){ settings, 1 };
	reload_release(reload->current);
	reload->current = edition;
	return 0;
}

int reload_init(struct reload *reload, struct settings *settings)
{
	int r = settings_resolve_users(settings, warn, NULL);

	return r < 0 ? r : put_in_force(reload, settings);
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
	struct reload *reload = r->reload;

	if (r->settings)
		COPY_STRING(r->error,
			    put_in_force(reload, r->settings) < 0 ? strerror(ENOMEM) : "");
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
			       .path = reload->path };
	workers_submit(reload->workers, &r->work);
	return ++reload->started;
}
