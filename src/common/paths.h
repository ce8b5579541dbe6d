#pragma once

#define RUN_DIR "/run/psm-quiesce"

#define LEDGER_PATH RUN_DIR "/ledger"
#define HISTORY_PATH RUN_DIR "/history"
#define TOTALS_PATH RUN_DIR "/totals"
#define METRICS_PATH RUN_DIR "/metrics.prom"

/* Root has a socket to itself, so that no other user can fill its queue. */
#define CONTROL_SOCKET_PATH RUN_DIR "/control.sock"
#define PUBLIC_SOCKET_PATH RUN_DIR "/public.sock"

/* The record of outages: see records/archive.h. */
#define STATE_DIR "/var/lib/psm-quiesce"
#define ONGOING_PATH RUN_DIR "/outages.ongoing"
#define UNWRITTEN_PATH RUN_DIR "/outages.unwritten"
