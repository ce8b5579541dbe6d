/* The settings in force, and reading them again on a worker: the file or NSS may be away. */
#pragma once

#include "runtime/workers.h"
#include "settings/settings.h"

/* Settings, and how many are using them: inspections can outlast a reload. */
struct edition {
	struct settings *settings;
	unsigned users;
};

struct reload {
	const char *path; /* NULL: the installed file */
	struct workers *workers;
	void (*done)(void *data); /* after each reload, whether or not it succeeded */
	void *data;

	struct edition *current;
	uint64_t started, finished; /* numbers of reloads */
	bool again;
	char error[SETTINGS_MESSAGE_SIZE]; /* of the last one; empty if it succeeded */
};

/* Takes the settings that were read at start. The first four members must be set. */
int reload_init(struct reload *reload, struct settings *settings);

/* Returns the number of the reload that will read the files as they are now. */
uint64_t reload_start(struct reload *reload);

void reload_release(struct edition *edition);
