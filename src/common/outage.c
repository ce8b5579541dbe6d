#include "common/outage.h"

#include <stdio.h>
#include <string.h>

char *outage_identity(const json_t *outage)
{
	char *identity;

	if (asprintf(&identity, "%s %s %s %s", json_text(outage, "start"),
		     json_text(outage, "port"), json_text(outage, "cause"),
		     json_text(outage, "only_job")) < 0)
		return NULL;
	return identity;
}

void outage_cut_short(json_t *outage, bool by_reboot)
{
	json_t *job;
	size_t i;

	json_object_set_new(outage, "end", json_string(by_reboot ? "reboot" : "unknown"));
	json_object_del(outage, "boot");
	json_object_del(outage, "uptime_usec");
	json_array_foreach(json_object_get(outage, "jobs"), i, job)
		if (by_reboot && !json_text(job, "outcome")[0])
			json_object_set_new(job, "outcome", json_string("exited"));
}

uint64_t outage_usec(const json_t *object, const char *key)
{
	double seconds = json_seconds(object, key);

	return seconds > 0 && seconds < 1e9 ? (uint64_t)(seconds * 1e6) : 0;
}

json_t *outage_next(const char **text, const char *end)
{
	const char *line = *text, *stop = memchr(line, '\n', end - line) ?: end;
	json_t *outage;

	*text = stop < end ? stop + 1 : end;
	/* A power cut can leave zeros where the end of a file was. */
	while (line < stop && !*line)
		line++;
	outage = json_loadb(line, stop - line, 0, NULL);
	if (json_count(outage, "format"))
		return outage;
	json_decref(outage);
	return NULL;
}
