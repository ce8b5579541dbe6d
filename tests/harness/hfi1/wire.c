/*
 * The emulated adapters and the switch between them. It runs outside every host, so it goes on
 * while ranks are stopped.
 *
 * usage: wire DIR
 *
 * It shares DIR/memory and the status pages with the ranks. DIR/steps is a FIFO of "LID STEP"
 * lines; see obey().
 *
 * A dead link returns no send credits, and a frozen context returns none until its process resets
 * it. docs/testing.md gives the grounds for that.
 */
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <rdma/hfi/hfi1_user.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "adapter.h"

/*
 * Stores cannot be watched, so a free send block holds this. A packet is whole when none is left.
 */
#define UNWRITTEN 0xf1e2d3c4b5a69788

/* Both naps are well under the 250 ms at which the libraries read the status page. */
enum {
	SHORT_NAP_USEC = 4000,
	LONG_NAP_USEC = 50000,
	IDLE_NAPS_UNTIL_STALLED = 100,
};

struct packet {
	uint64_t control; /* its low 12 bits are the length in 4-byte words, itself included */
	struct {
		uint16_t lane, destination, words, source; /* big-endian */
		uint32_t transport[3]; /* big-endian; the low byte of [1] is the context */
		uint32_t software[9];
	} header;
	uint8_t payload[CREDITS * BLOCK];
};

static struct wire *wire;
static struct status_page *status_pages[ADAPTERS];

static void free_blocks(struct context *c, unsigned count)
{
	for (unsigned b = 0; b < count; b++)
		for (unsigned w = 0; w < BLOCK / 8; w++)
			c->pio[(c->next_block + b) % CREDITS][w] = UNWRITTEN;
}

static void reset(struct context *c)
{
	free_blocks(c, CREDITS);
	memset(c->headers, 0, sizeof(c->headers));
	for (unsigned r = 0; r < ur_maxreg; r++)
		c->registers[r] = 0;
	c->credits = c->next_block = c->next_header = c->eager_index = c->eager_used = 0;
	c->sequence = 1;
	c->frozen = false;
	c->enabled = true;
	c->reset_wanted = false;
}

/* Queues the packet, or drops it if either queue is full. */
static bool receive(struct context *c, const struct packet *p, unsigned length)
{
	const unsigned words = HEADER_SLOT / 4, flags_at = HEADER_SLOT - 8;
	const unsigned header_at = flags_at - sizeof(p->header);
	unsigned following = (c->next_header + 1) % HEADERS;
	uint8_t *slot = c->headers[c->next_header];
	uint64_t flags = (be16toh(p->header.words) & 0xfff) | 1 << 12 /* eager */ |
			 (uint64_t)c->sequence << 28 | (uint64_t)(header_at / 4) << 44;

	if (!c->enabled || c->frozen || following * words == (uint32_t)c->registers[ur_rcvhdrhead])
		return false;
	if (length) {
		if (c->eager_used + length > EAGER_SIZE) {
			if ((c->eager_index + 1) % EAGERS == c->registers[ur_rcvegrindexhead])
				return false;
			c->eager_index = (c->eager_index + 1) % EAGERS;
			c->registers[ur_rcvegrindextail] = c->eager_index;
			c->eager_used = 0;
		}
		memcpy(&c->eager[c->eager_index][c->eager_used], p->payload, length);
		flags |= 1 << 15 | c->eager_index << 16 | (uint64_t)(c->eager_used / BLOCK) << 32;
		c->eager_used += (length + BLOCK - 1) / BLOCK * BLOCK;
	}
	memcpy(slot + header_at, &p->header, sizeof(p->header));
	*(_Atomic uint64_t *)(slot + flags_at) = flags;
	c->registers[ur_rcvhdrtail] = following * words;
	c->next_header = following;
	c->sequence = c->sequence % 13 + 1;
	return true;
}

/* Returns whether it arrived. What is for a dead port is dropped, with no back-pressure. */
static bool route(const struct packet *p, unsigned length)
{
	unsigned lid = be16toh(p->header.destination);
	unsigned context = (be32toh(p->header.transport[1]) & 0xff) - FIRST_CONTEXT;

	return lid < ADAPTERS && context < CONTEXTS && !wire->adapters[lid].cut &&
	       receive(&wire->adapters[lid].contexts[context], p, length);
}

/* Sends each whole packet in the send buffer, and returns its credits. Returns how many arrived. */
static unsigned transmit(struct context *c)
{
	static union {
		struct packet packet;
		uint64_t blocks[CREDITS][BLOCK / 8];
	} copy;
	unsigned arrived = 0;

	for (uint64_t control; (control = c->pio[c->next_block][0]) != UNWRITTEN;) {
		unsigned bytes = (control & 0xfff) * 4, blocks = (bytes + BLOCK - 1) / BLOCK;

		if (bytes < BLOCK)
			errx(1, "a packet of %u bytes", bytes);
		for (unsigned b = 0; b < blocks; b++)
			for (unsigned w = 0; w < BLOCK / 8; w++) {
				copy.blocks[b][w] = c->pio[(c->next_block + b) % CREDITS][w];
				if (copy.blocks[b][w] == UNWRITTEN)
					return arrived;
			}
		free_blocks(c, blocks);
		c->next_block = (c->next_block + blocks) % CREDITS;
		c->credits = (c->credits + blocks) & 0x7ff;
		arrived += route(&copy.packet, bytes - BLOCK);
	}
	return arrived;
}

/* Returns whether anything happened. */
static bool serve(struct adapter *a)
{
	bool busy = false;

	for (struct context *c = a->contexts; c < a->contexts + CONTEXTS; c++) {
		if (c->reset_wanted) {
			reset(c);
			busy = true;
		}
		if (c->enabled && !c->frozen && !a->cut && transmit(c))
			busy = true;
	}
	return busy;
}

static void freeze(struct adapter *a)
{
	for (struct context *c = a->contexts; c < a->contexts + CONTEXTS; c++)
		if (c->enabled) {
			c->frozen = true;
			c->events |= HFI1_EVENT_FROZEN | HFI1_EVENT_LINKDOWN;
		}
}

/* The steps of an outage, in order. Each names the function that takes it in Linux's driver. */
static void obey(char *line)
{
	char *step;
	unsigned long lid = strtoul(line, &step, 10);
	struct status_page *status;
	struct adapter *a;

	if (lid >= ADAPTERS)
		errx(2, "no such LID: %s", line);
	a = &wire->adapters[lid];
	status = status_pages[lid];
	if (!strcmp(step, " cut\n")) { /* goto_offline() */
		a->cut = true;
	} else if (!strcmp(step, " down\n")) { /* update_statusp() */
		status->port &= ~(HFI1_STATUS_IB_CONF | HFI1_STATUS_IB_READY);
	} else if (!strcmp(step, " freeze\n")) { /* handle_linkup_change() */
		freeze(a);
	} else if (!strcmp(step, " armed\n")) { /* set_link_state() */
		status->port |= HFI1_STATUS_IB_CONF;
	} else if (!strcmp(step, " active\n")) { /* set_link_state() */
		status->device = HFI1_STATUS_INITTED | HFI1_STATUS_CHIP_PRESENT;
		status->port |= HFI1_STATUS_IB_CONF | HFI1_STATUS_IB_READY;
		a->cut = false;
	} else {
		errx(2, "no such step: %s", line);
	}
}

static void *make_memory(const char *path, size_t size)
{
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0666);
	void *memory;

	if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
		err(1, "%s", path);
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		err(1, "%s", path);
	return memory;
}

/* Under the name of each unit, as only its host knows which one the adapter is. */
static struct status_page *make_status_page(unsigned lid)
{
	struct status_page *page;
	char path[32], name[32];

	snprintf(path, sizeof(path), "%u", lid);
	mkdir(path, 0755);
	snprintf(path, sizeof(path), "%u/status", lid);
	page = make_memory(path, sizeof(*page));
	for (int unit = 0; unit < UNITS; unit++) {
		snprintf(name, sizeof(name), "%u/hfi1_%d", lid, unit);
		if (link(path, name) < 0)
			err(1, "%s", name);
	}
	return page;
}

int main(int argc, char **argv)
{
	struct pollfd input = { .events = POLLIN };
	unsigned idle_naps = 0;
	char line[64];
	FILE *steps;

	if (argc != 2 || chdir(argv[1]) < 0)
		errx(2, "usage: wire DIR");
	umask(0);
	wire = make_memory("memory", sizeof(*wire));
	for (unsigned lid = 0; lid < ADAPTERS; lid++)
		status_pages[lid] = make_status_page(lid);
	if (mkfifo("steps", 0600) < 0 || !(steps = fopen("steps", "r+")))
		err(1, "steps");
	setbuf(steps, NULL); /* or poll() would miss a second line */
	input.fd = fileno(steps);

	for (;; idle_naps++) {
		for (unsigned lid = 1; lid < ADAPTERS; lid++)
			if (serve(&wire->adapters[lid]))
				idle_naps = 0;
		wire->nap_usec =
			idle_naps < IDLE_NAPS_UNTIL_STALLED ? SHORT_NAP_USEC : LONG_NAP_USEC;
		if (poll(&input, 1, (int)wire->nap_usec / 1000) > 0 &&
		    fgets(line, sizeof(line), steps))
			obey(line);
	}
}
