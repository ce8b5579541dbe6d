/* The settings in force, and reading them again on a worker: the file or NSS may be away. */
#pragma once

#include "runtime/workers.h"
#include "settings/settings.h"

/* Settings, and how many are using them: inspections can outlast a reload. */
struct edition {
	struct settings *settings;
	unsigned users;
	size_t missing_uids; /* of exempt_users */
};

struct reload {
	const char *path; /* NULL: the installed file */
	struct workers *workers;
	void (*done)(void *data);        /* after each reload, whether or not it succeeded */
	void (*users_found)(void *data); /* a later lookup has added to the exempt users */
	void *data;

	struct edition *current;
	uint64_t started, finished; /* numbers of reloads */
	bool again;
	char error[SETTINGS_MESSAGE_SIZE]; /* of the last one; empty if it succeeded */
	sd_event_source *lookup_timer;
	uint64_t lookup_pause_usec;
};

/*
 * Takes the settings that were read at start, and waits a moment at most for their users to be
 * looked up. The members down to data must be set.
 */
int reload_init(struct reload *reload, sd_event *loop, struct settings *settings);

/* Returns the number of the reload that will read the files as they are now. */
uint64_t reload_start(struct reload *reload);

void reload_release(struct edition *edition);
