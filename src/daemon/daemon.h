/* What the main thread knows. Each member belongs to the module of the same name. */
#pragma once

#include "daemon/fabric.h"
#include "daemon/guard.h"
#include "daemon/health.h"
#include "daemon/history.h"
#include "daemon/jobs.h"
#include "daemon/reload.h"
#include "daemon/roster.h"
#include "discover/discover.h"
#include "runtime/log.h"
#include "runtime/timer.h"

struct daemon {
	sd_event *loop;
	struct workers *workers;
	struct ledger ledger;
	struct guard *guard;
	struct discover *discover;
	struct control *control;

	struct reload reload;
	struct fabric fabric;
	struct health health;
	struct roster roster;
	struct jobs jobs;
	struct history history;
	struct {
		sd_event_source *timer;
		bool failing;
	} publish;

	bool ready; /* the first sweep is over */
	bool exiting;
};

static inline const struct settings *daemon_settings(const struct daemon *d)
{
	return d->reload.current->settings;
}

/* A mode set by command outranks the settings. */
static inline enum mode daemon_mode(const struct daemon *d)
{
	if (d->ledger.file->mode == LEDGER_MODE_DEFAULT)
		return daemon_settings(d)->mode;
	return d->ledger.file->mode == LEDGER_MODE_OBSERVE ? MODE_OBSERVE : MODE_ENFORCE;
}
