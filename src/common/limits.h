/* The stated limits. Past one, the daemon refuses clearly and goes on working. */
#pragma once

#define RANKS_MAX 16384
#define PORTS_MAX 64
#define JOBS_MAX 1024         /* the ranks of further jobs are protected as ranks of no known job */
#define JOBS_PER_USER_MAX 512 /* likewise */
#define JOB_HOLDS_MAX 256
#define HOLD_USEC_MAX (30ULL * 24 * 3600 * 1000000) /* and of a drill: 30 days */
#define REQUEST_SIZE_MAX 4096
#define SETTINGS_SIZE_MAX (1024 * 1024)

#define DEVICE_NAME_SIZE 64 /* IB_DEVICE_NAME_MAX in the kernel */
#define SLUID_SIZE 16
#define JOB_ID_SIZE 128 /* of the escaped text */
#define HOLD_REASON_SIZE 128
#define HOLD_WHO_SIZE 64
