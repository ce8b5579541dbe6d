#include "unit/records-rig.h"

#include <string.h>

struct records_rig rig;

int rig_setup(void **state)
{
	rig = (struct records_rig){ .settings = settings_defaults(), .now_usec = 1000 * SEC };
	assert_int_equal(store_init(&rig.records, &rig.ports), 0);
	rig.records.health.settings = rig.settings;
	history_open(&rig.records.events.history, "/nonexistent/history", false);
	for (unsigned slot = 0; slot < 2; slot++) {
		struct portname *name = &rig.ports.ports[slot].sysfs.name;

		snprintf(name->device, sizeof(name->device), "hfi1_%u", slot);
		name->port = 1;
		rig.ports.watched |= PORTSET_OF(slot);
		health_watch(&rig.records.health, slot,
			     &(struct port_memory){ .state = PORT_ACTIVE });
	}
	return 0;
}

int rig_teardown(void **state)
{
	for (unsigned i = 0; i < rig.records.jobs.end; i++) {
		free(rig.records.jobs.table[i]->past);
		free(rig.records.jobs.table[i]);
	}
	for (unsigned i = 0; i < rig.records.events.history.count; i++)
		free(rig.records.events.history.lines[i].json);
	outages_free(&rig.records.health.outages);
	settings_free(rig.settings);
	return 0;
}

void rig_wait(uint64_t usec)
{
	rig.now_usec += usec;
}

void rig_port_down(unsigned slot)
{
	health_on_news(&rig.records.health, slot,
		       &(struct link_news){ PORT_ACTIVE, PORT_DOWN, .usec = rig.now_usec });
}

void rig_port_up(unsigned slot, uint64_t after_usec)
{
	rig_wait(after_usec);
	health_on_news(&rig.records.health, slot,
		       &(struct link_news){ PORT_DOWN, PORT_ACTIVE, rig.now_usec,
					    .outage_length_usec = after_usec });
}

void rig_job(unsigned index, enum cause cause, bool stopped)
{
	struct job_state state = { .causes = 1 << cause,
				   .stopped = stopped << cause,
				   .observed = rig.records.health.mode == MODE_OBSERVE };

	accounts_set_state(&rig.records.jobs, index, &state, rig.now_usec);
}

void rig_job_clear(unsigned index)
{
	accounts_set_state(&rig.records.jobs, index, &(struct job_state){ 0 }, rig.now_usec);
}

void rig_review(const char *holds)
{
	AUTO_JSON json_t *list = json_loads(holds, 0, NULL);
	struct snapshot s = { rig.now_usec, rig.records.health.mode, .present = rig.ports.watched };

	health_review(&rig.records.health, list, &s);
}

unsigned rig_count_events(const char *name)
{
	const struct history *h = &rig.records.events.history;
	unsigned count = 0;

	for (unsigned i = 0; i < h->count; i++)
		count += strcmp(h->lines[i].kind->name, name) == 0;
	return count;
}
