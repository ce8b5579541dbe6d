/* The settings: defaults, then FILE, then the drop-ins in FILE.d in lexical order. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "common/policy.h"
#include "common/portname.h"

#define SETTINGS_KEY_COUNT 43
#define SETTINGS_FLAP_LIMIT_MAX 100
#define SETTINGS_MESSAGE_SIZE 1024
#define SETTINGS_NO_UID ((uid_t)-1)

/* hfi1_0=opap129s0: the kernel's name for a unit, and the device's name now. */
struct settings_unit {
	char unit[DEVICE_NAME_SIZE];
	char device[DEVICE_NAME_SIZE];
};

struct settings_user {
	const char *name;
	_Atomic uid_t uid; /* SETTINGS_NO_UID until the name has been looked up */
};

/* All lists have this one layout, so that one function grows them and one frees them. */
#define SETTINGS_LIST(name, type)        \
	struct name {                    \
		__typeof__(type) *items; \
		size_t count;            \
	}

SETTINGS_LIST(settings_words, char *);
SETTINGS_LIST(settings_ports, struct portname);
SETTINGS_LIST(settings_units, struct settings_unit);
SETTINGS_LIST(settings_users, struct settings_user);
SETTINGS_LIST(settings_policies, enum job_policy);

struct settings_slurm {
	uint64_t max_credit_usec; /* for each job; 0: none */
	bool notify;
	uint64_t give_up_after_usec; /* or USEC_NEVER */
};

struct settings {
	enum mode mode;
	struct timing timing;                /* its spans are those in force for each library */
	struct spans written[LIBRARY_COUNT]; /* each section's own; LIBRARY_NONE is [quiesce] */
	struct settings_policies job_policies;

	uint64_t poll_interval_usec; /* or USEC_NEVER */
	struct settings_ports ignore;
	struct settings_ports require;
	struct settings_units units;
	unsigned flap_limit; /* 1 to SETTINGS_FLAP_LIMIT_MAX */
	uint64_t flap_window_usec;
	uint64_t flap_clear_after_usec; /* or USEC_NEVER */

	struct settings_users exempt_users;
	struct settings_words exempt_commands;
	struct settings_words exempt_cgroups;

	uint64_t prolog_wait_usec;
	bool prolog_fail;

	struct settings_slurm slurm;

	/* Where each key was given, the text that its words point into, and how it prints. */
	struct settings_text {
		char *place, *given, *shown;
	} texts[SETTINGS_KEY_COUNT];
};

/*
 * Reads path and its drop-ins. A NULL path means the installed file, which need not exist; a file
 * that is named must. Looks up no user. Returns 0 with a new *out, or -errno with
 * "FILE:LINE: cause" in error, as escaped text.
 */
int settings_load(const char *path, struct settings **out,
		  char error[static SETTINGS_MESSAGE_SIZE]);

/* The defaults alone; NULL if out of memory. */
struct settings *settings_defaults(void);

/*
 * Looks up the exempt_users that have no UID yet, which may block; other threads may be using s.
 * One that is not found keeps its UID from earlier, if given. Returns how many still have none.
 */
size_t settings_resolve_users(struct settings *s, const struct settings *earlier,
			      void (*warn)(const char *message));

/* Prints the settings, as a file that settings_load() reads back to the same values. */
void settings_print(const struct settings *s, FILE *out);

void settings_free(struct settings *s);

bool settings_lists_port(const struct settings_ports *list, const struct portname *port);
bool settings_exempts_user(const struct settings *s, uid_t uid);
