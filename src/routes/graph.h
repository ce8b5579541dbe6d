/*
 * The channel dependency graph. A vertex is the buffer of one VL at the far end of a cable between
 * switches; an edge says that a packet in one buffer can wait for room in another. A cycle is a
 * credit loop. Buffers that face a host cannot be on one, and are left out.
 */
#pragma once

#include "routes/formats/fabric.h"

struct lane {
	uint32_t channel;
	unsigned vl;
};

/* A packet that causes a dependency. */
struct witness {
	uint32_t source;      /* endpoint */
	uint32_t destination; /* endpoint; NONE for multicast */
	unsigned lid, sl;
	/* The last switch that had to pick a port other than its static one, or NULL. */
	const struct node *chooser;
	unsigned group; /* from which it picked */
};

/* One lane of a cycle, with a packet that goes from it to the next. */
struct step {
	struct lane lane;
	struct witness witness;
};

struct graph {
	const struct fabric *fabric;
	/* By vertex: 0, or where its edges start in `edges`. VLs not in use cost no memory. */
	uint32_t *start;
	uint16_t *edges; /* for each port of the next switch, a bit for each VL */
	size_t edges_used, edges_size;
	uint64_t edge_count;

	struct step *cycle;
	size_t cycle_length;
	size_t unexplained; /* steps that await their witness */
};

void graph_init(struct graph *g, const struct fabric *f);
void graph_free(struct graph *g);

static inline uint32_t graph_vertex(const struct graph *g, struct lane lane)
{
	return lane.vl * g->fabric->channel_count + lane.channel;
}

void graph_add_new(struct graph *g, struct lane from, unsigned port, unsigned vl,
		   const struct witness *w);

/* A packet in `from` leaves the next switch by this port and VL. */
static inline void graph_add(struct graph *g, struct lane from, unsigned port, unsigned vl,
			     const struct witness *w)
{
	uint32_t start = g->start[graph_vertex(g, from)];

	if (!start || !(g->edges[start + port] & 1U << vl))
		graph_add_new(g, from, port, vl, w);
}

/*
 * Looks for a short cycle. A witness for every edge would outweigh the tables, so none is kept:
 * the cycle's edges are taken out, and adding all the routes again fills in their witnesses.
 */
bool graph_find_cycle(struct graph *g);

/* Whether some step of the cycle takes an adaptive choice. */
bool graph_cycle_is_adaptive(const struct graph *g);
