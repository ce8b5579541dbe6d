/*
 * Whatever a ledger holds, it repairs to a sound one, every rank that it has as held is resumed, no
 * stop outlasts two intervals, and all run once the ports are Active.
 *
 * A ledger is large and mostly empty, so the input holds only its header, its first ports, its
 * first hold and its first ranks. A byte before them says whether the file was cut short.
 */
#include <assert.h>
#include <signal.h>
#include <string.h>

#include "common/timespan.h"
#include "common/util.h"
#include "core/core.h"
#include "ranks/ledger.h"

#define BOOT_ID "00000000-1111-2222-3333-444444444444"
#define PORTS 2
#define RANKS 6
#define START_USEC (1000 * USEC_PER_SEC)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define INTERVAL_USEC (13 * USEC_PER_SEC)

static const struct timing timing = {
	.wake_grace_usec = USEC_PER_MIN,
	.spans[LIBRARY_NONE] = { 0, INTERVAL_USEC, 5 * USEC_PER_SEC, USEC_NEVER, USEC_NEVER },
};
static struct ledger_file file;
static struct core core;
static uint64_t now_usec, stopped_usec[RANKS];

static void record(void *data, unsigned slot, const struct rank_memory *memory, bool held)
{
	file.ranks[slot].memory = *memory;
	file.ranks[slot].held = held;
}

static int send_signal(void *data, unsigned slot, int signal)
{
	assert(slot < RANKS && file.ranks[slot].pid > 0 && file.ranks[slot].held);
	if (signal == SIGSTOP)
		assert(!stopped_usec[slot]);
	else
		assert(now_usec - stopped_usec[slot] <= 2 * INTERVAL_USEC);
	stopped_usec[slot] = signal == SIGSTOP ? now_usec : 0;
	return 0;
}

static int read_status(void *data, unsigned slot, struct proc_status *out)
{
	*out = (struct proc_status){ .state = stopped_usec[slot] ? 'T' : 'R' };
	return 0;
}

static int read_threads(void *data, unsigned slot)
{
	return THREADS_RUNNING;
}

static bool tell(void *data, const struct transition *transition)
{
	return true;
}

static void fill(void *to, size_t length, const uint8_t **data, size_t *size)
{
	size_t n = MIN(length, *size);

	memset(to, 0, length);
	memcpy(to, *data, n);
	*data += n;
	*size -= n;
}

static void load(const uint8_t *data, size_t size)
{
	enum ledger_condition condition;
	uint8_t cut;

	fill(&cut, 1, &data, &size);
	fill(&file, offsetof(struct ledger_file, ports[PORTS]), &data, &size);
	fill(file.holds, sizeof(*file.holds), &data, &size);
	fill(file.ranks, RANKS * sizeof(*file.ranks), &data, &size);
	condition = ledger_check(&file, cut < 128 ? sizeof(file) : cut - 128U, BOOT_ID);
	ledger_repair(&file, condition, BOOT_ID);

	assert(ledger_check(&file, sizeof(file), BOOT_ID) == LEDGER_SOUND);
	assert(file.in_doubt || condition == LEDGER_SOUND || condition == LEDGER_OTHER_BOOT);
	assert(file.mode <= LEDGER_MODE_OBSERVE);
	assert(memchr(file.ports[0].device, '\0', DEVICE_NAME_SIZE));
	assert(memchr(file.holds[0].job, '\0', JOB_ID_SIZE));
}

static void run_with_ports(enum port_state state, uint64_t span_usec)
{
	uint64_t end_usec = now_usec + span_usec;

	for (unsigned port = 0; port < PORTS; port++)
		core_port_read(&core, port, state, now_usec);
	for (unsigned steps = 0; now_usec < end_usec; steps++) {
		uint64_t wake_usec = core_step(&core, now_usec);

		assert(steps < 1000 && wake_usec >= now_usec);
		core_tell(&core);
		now_usec = MIN(wake_usec, end_usec);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct rank_ops ops = { record, send_signal, read_status, read_threads,
				      .data = NULL };

	load(data, size);
	now_usec = START_USEC;
	memset(&core, 0, offsetof(struct core, ranks[RANKS]));
	core_init(&core, &ops, tell, NULL);
	core_configure(&core, &timing, MODE_ENFORCE, now_usec);
	for (unsigned port = 0; port < PORTS; port++) {
		core_port_add(&core, port, &file.ports[port].memory, now_usec);
		core_port_read(&core, port, PORT_DOWN, now_usec);
	}

	for (unsigned slot = 0; slot < MIN(file.rank_end, RANKS); slot++) {
		struct ledger_rank entry = file.ranks[slot];

		if (entry.pid <= 0)
			continue;
		stopped_usec[slot] = entry.held ? now_usec : 0;
		core_rank_adopt(&core, slot, entry.pid, &entry.memory, entry.held, now_usec);
		assert(!stopped_usec[slot] || entry.memory.keep.until_usec > now_usec);
		core_rank_place(&core, slot,
				&(struct core_place){ entry.pid, entry.start_ticks, slot % 3 + 1,
						      .rescue = file.in_doubt },
				now_usec);
	}

	run_with_ports(PORT_DOWN, 10 * USEC_PER_SEC);
	run_with_ports(PORT_INIT, 30 * USEC_PER_SEC);
	run_with_ports(PORT_ACTIVE, 1);
	for (unsigned slot = 0; slot < RANKS; slot++)
		assert(!stopped_usec[slot]);
	return 0;
}
