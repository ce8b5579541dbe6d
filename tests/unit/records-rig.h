/* The records of a node with the ports hfi1_0:1 and hfi1_1:1, on a fake clock, with no daemon. */
#pragma once

#include "cmocka-all.h"
#include "common/json.h"
#include "records/accounts.h"
#include "records/store.h"

#define SEC USEC_PER_SEC
#define RECORDS_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

struct records_rig {
	struct records records;
	struct port_table ports;
	struct settings *settings;
	uint64_t now_usec;
};

extern struct records_rig rig;

int rig_setup(void **state);
int rig_teardown(void **state);

void rig_wait(uint64_t usec);

/* Each is one transition, as the core would tell it. */
void rig_port_down(unsigned slot);
void rig_port_up(unsigned slot, uint64_t after_usec);
void rig_job(unsigned index, enum cause cause, bool stopped);
void rig_job_clear(unsigned index);

/* Takes a snapshot in which these holds, a JSON array, are in force. */
void rig_review(const char *holds);

/* How many events of this kind the history has. */
unsigned rig_count_events(const char *name);
