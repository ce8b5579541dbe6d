/* Says who opens and closes the device files: by fanotify, or by inotify, which cannot say who. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

#include "discover/device-files.h"

/* pid is 0 when it could be anyone. opened is false for a close alone. */
typedef void openers_fn(void *data, pid_t pid, bool opened);

struct openers;

int openers_new(sd_event *loop, openers_fn *seen, void *data, struct openers **out);

/* Watches these files from now on, besides any that are watched already and still exist. */
void openers_watch(struct openers *o, const struct device_file *files, int count);
