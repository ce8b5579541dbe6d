/*
 * The ledger: who is stopped, and all else that a successor needs to decide as we would have.
 *
 * It is a file in /run, allocated whole and mapped, so a write is a store: it cannot fail when /run
 * fills up, and it survives kill -9. Whoever holds the lock on it is the one daemon.
 *
 * Every later release must open what this one wrote. To change the layout, raise LEDGER_FORMAT and
 * migrate in ledger_open(); tests/unit/test-ledger.c spells out each format byte by byte.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/limits.h"
#include "core/stored.h"

#define LEDGER_MAGIC "psm-quiesce\n"
#define LEDGER_FORMAT 1
#define BOOT_ID_SIZE 40

enum ledger_mode {
	LEDGER_MODE_DEFAULT = 0,
	LEDGER_MODE_ENFORCE = 1,
	LEDGER_MODE_OBSERVE = 2,
};

struct ledger_port {
	char device[DEVICE_NAME_SIZE];
	uint64_t inode;  /* of its state file, which a rename keeps */
	uint64_t number; /* 0: the slot is empty */
	struct port_memory memory;
};

struct ledger_hold {
	uint64_t until_usec;
	char job[JOB_ID_SIZE];
};

struct ledger_rank {
	int32_t pid;   /* 0: the slot is empty */
	uint32_t held; /* stopped by us, or about to be */
	uint64_t start_ticks;
	struct rank_memory memory;
};

struct ledger_file {
	char magic[12];
	uint32_t format;
	char boot_id[BOOT_ID_SIZE];
	uint32_t rank_end; /* past the last slot ever used */
	uint16_t mode;     /* enum ledger_mode, as set by command */
	uint16_t in_doubt; /* a damaged ledger was replaced, and its ranks are yet to be found */
	uint64_t node_hold_until_usec;
	struct ledger_port ports[PORTS_MAX];
	struct ledger_hold holds[JOB_HOLDS_MAX];
	struct ledger_rank ranks[RANKS_MAX];
};

enum ledger_condition {
	LEDGER_NEW,
	LEDGER_SOUND,
	LEDGER_OTHER_BOOT,
	LEDGER_TORN,    /* ours, but cut short or damaged; what is there can be read */
	LEDGER_FOREIGN, /* not a ledger, or of a format from the future */
};

struct ledger {
	struct ledger_file *file;
	enum ledger_condition found;
	bool locked;
	int fd;
};

/* Judges the first size bytes of a ledger. */
enum ledger_condition ledger_check(const void *bytes, size_t size, const char *boot_id);

/* Makes a ledger in this condition, padded with zeros to its full size, fit to use. */
void ledger_repair(struct ledger_file *file, enum ledger_condition condition, const char *boot_id);

/* Locks, maps and repairs it, creating it if need be. -EBUSY: a daemon has it. */
int ledger_open(struct ledger *l, const char *path);

/*
 * For resuming its ranks. Maps the file itself if it is sound and no daemon has it. Otherwise it
 * reads a private copy, which needs no room in /run and cannot mislead a daemon that wakes up.
 */
int ledger_borrow(struct ledger *l, const char *path);

void ledger_close(struct ledger *l);
