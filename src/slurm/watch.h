#pragma once

#include "settings/settings.h"

/*
 * psm-quiesce-slurm watch. s was read from config, which is as for settings_load(). Returns the
 * exit status, and only if it has failed.
 */
int watch_run(const char *config, const struct settings_slurm *s);
