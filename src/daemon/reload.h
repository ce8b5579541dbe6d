/* The settings in force, and reading them again on a worker: the file or NSS may be away. */
#pragma once

#include "settings/settings.h"

struct daemon;

/* Settings, and how many are using them: inspections can outlast a reload. */
struct edition {
	struct settings *settings;
	unsigned users;
};

struct reload {
	const char *path; /* NULL: the installed file */
	struct edition *current;
	uint64_t started, finished; /* numbers of reloads */
	bool again;
	char error[SETTINGS_MESSAGE_SIZE]; /* of the last one; empty if it succeeded */
};

/* Takes the settings that were read at start. */
int reload_init(struct daemon *d, const char *path, struct settings *settings);

/* Returns the number of the reload that will read the files as they are now. */
uint64_t reload_start(struct daemon *d);

void reload_release(struct edition *edition);
