/* The metric that says whether there is a daemon. */
#pragma once

#define LIVENESS_HELP                                                                         \
	"# HELP psm_quiesce_up 0 once the daemon has exited, died or refused its settings.\n" \
	"# TYPE psm_quiesce_up gauge"

/*
 * Sets psm_quiesce_up to 0, for a daemon that has died or cannot start. An existing file is changed
 * in place, which works when /run is full.
 */
void liveness_mark_down(void);
