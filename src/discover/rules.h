/* What inspections go by. It does not change while one is using it. */
#pragma once

#include "discover/device-files.h"
#include "settings/settings.h"

struct rules {
	struct device_file *files;
	int file_count;
	struct portname ports[PORTS_MAX]; /* by slot; port 0 where a slot is empty */
	const struct settings *settings;
};
