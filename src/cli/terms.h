/* What the node's ports are judged by: the settings, and what the daemon knows of their past. */
#pragma once

#include "cli/readiness.h"

/* Each list is a JSON array of names, like "hfi1_0:1" or "hfi1_0". */
struct terms {
	json_t *require, *ignore;  /* the settings */
	json_t *needed, *flapping; /* since boot or clear */
	json_t *degraded;          /* not a list, but the rest of a sentence for each such port */
	json_t *unprotected;       /* not names, but the daemon's sentences */
	json_t *remarks;           /* what the reader of the verdict should know */
	bool daemon, maintenance;
};

/* Asks the daemon. Without an answer, reads the settings and what the last daemon stored. */
void terms_find(struct terms *t, const struct readiness_query *q);
void terms_free(struct terms *t);

bool terms_parse_name(const json_t *text, struct portname *name);
bool terms_list_has(const json_t *list, const struct portname *port);
