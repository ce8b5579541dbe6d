/*
 * The ledger: who is stopped, and all else that a successor needs to decide as we would have.
 *
 * It is a file in /run, allocated whole and mapped, so a write is a store: it cannot fail when /run
 * fills up, and it survives kill -9. Whoever holds the lock on it is the one daemon.
 *
 * Every later release must open what this one wrote. To change the layout, raise LEDGER_FORMAT and
 * migrate as format-1.c does; tests/unit/test-ledger.c spells out each format byte by byte.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/file.h"
#include "common/limits.h"
#include "core/stored.h"

#define LEDGER_MAGIC "psm-quiesce\n"
#define LEDGER_FORMAT 2

/* The holds of jobs come first, in no order, and the node's is the last. */
#define LEDGER_NODE_HOLD JOB_HOLDS_MAX
#define LEDGER_HOLDS (JOB_HOLDS_MAX + 1)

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
	uint64_t until_usec; /* in the past: the place is free */
	uint64_t since_usec;
	uint64_t flags;
	char job[JOB_ID_SIZE];
	char sluid[SLUID_SIZE];
	char reason[HOLD_REASON_SIZE];
	char who[HOLD_WHO_SIZE];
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
	uint64_t claims;   /* how often it has changed hands, by which a keeper knows to leave */
	struct ledger_port ports[PORTS_MAX];
	struct ledger_hold holds[LEDGER_HOLDS];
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
	uint32_t format; /* in which it was found */
	bool locked;
	int fd;
};

/* Judges the first size bytes of a ledger of any known format. */
enum ledger_condition ledger_check(const void *bytes, size_t size, const char *boot_id);

/* Makes a ledger in this condition, padded with zeros to its full size, fit to use. */
void ledger_repair(struct ledger_file *file, enum ledger_condition condition, const char *boot_id);

/* Locks, migrates, maps and repairs it, creating it if need be. -EBUSY: a daemon has it. */
int ledger_open(struct ledger *l, const char *path);

/*
 * For resuming its ranks. Maps the file itself if it is sound and no daemon has it. Otherwise it
 * reads a private copy, which needs no room in /run and cannot mislead a daemon that wakes up.
 */
int ledger_borrow(struct ledger *l, const char *path);

void ledger_close(struct ledger *l);

/* Every write. None can fail or block, and a crash in any of them leaves the ledger sound. */

void ledger_enter_rank(struct ledger_file *file, unsigned slot, int32_t pid, uint64_t start_ticks);
void ledger_record_rank(struct ledger_file *file, unsigned slot, const struct rank_memory *memory,
			bool held);
void ledger_erase_rank(struct ledger_file *file, unsigned slot);

/* Leaves the port's memory as it is. */
void ledger_name_port(struct ledger_file *file, unsigned slot, const char *device, unsigned number,
		      uint64_t inode);
void ledger_record_port(struct ledger_file *file, unsigned slot, const struct port_memory *memory);
void ledger_erase_port(struct ledger_file *file, unsigned slot);

/* Fills a free place, or changes a hold that is in force. */
void ledger_record_hold(struct ledger_file *file, unsigned index, const struct ledger_hold *hold);
void ledger_end_hold(struct ledger_file *file, unsigned index);

void ledger_set_mode(struct ledger_file *file, enum ledger_mode mode);
void ledger_set_doubt(struct ledger_file *file, bool in_doubt);

/* By which a keeper, who has no lock, knows whether the ledger is still its to write. */
struct ledger_stamp {
	uint64_t inode, claims;
};

enum ledger_tenure {
	LEDGER_OURS,
	LEDGER_CLAIMED, /* by ledger_open() or ledger_let_go() */
	LEDGER_LOST,    /* the path names another file, or none */
};

/* Sends any keeper away and gives up the lock. The file stays mapped. */
struct ledger_stamp ledger_let_go(struct ledger *l);
enum ledger_tenure ledger_tenure(const char *path, const struct ledger_stamp *stamp);
