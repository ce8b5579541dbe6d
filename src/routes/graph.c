#include "routes/graph.h"

#include "routes/formats/alloc.h"
#include "routes/formats/lanes.h"

/* How many of a cycle's vertices are tried as the start of a shorter one. */
#define SHORTENING_TRIES 32

enum color {
	UNSEEN,
	OPEN,
	DONE
};

/* Goes through the edges of one vertex. */
struct cursor {
	uint32_t vertex;
	uint16_t port, left;
};

static size_t vertex_count(const struct graph *g)
{
	return VL_DROP * g->fabric->channel_count;
}

void graph_init(struct graph *g, const struct fabric *f)
{
	*g = (struct graph){ .fabric = f, .edges_used = 1 };
	g->start = zeroed(vertex_count(g), sizeof(*g->start));
}

void graph_free(struct graph *g)
{
	free(g->start);
	free(g->edges);
	free(g->cycle);
}

static struct lane lane_of(const struct graph *g, uint32_t vertex)
{
	size_t channels = g->fabric->channel_count;

	return (struct lane){ vertex % channels, vertex / channels };
}

static const struct node *next_switch(const struct graph *g, struct lane lane)
{
	return g->fabric->switches[g->fabric->channels[lane.channel].to_switch];
}

void graph_add_new(struct graph *g, struct lane from, unsigned port, unsigned vl,
		   const struct witness *w)
{
	uint32_t *start = &g->start[graph_vertex(g, from)];

	if (!*start) {
		size_t width = next_switch(g, from)->ports + 1;

		if (g->edges_used + width > g->edges_size) {
			g->edges_size = 2 * (g->edges_used + width);
			g->edges = must(
				g->edges_size <= UINT32_MAX
					? reallocarray(g->edges, g->edges_size, sizeof(*g->edges))
					: NULL);
		}
		*start = g->edges_used;
		memset(g->edges + *start, 0, width * sizeof(*g->edges));
		g->edges_used += width;
	}
	g->edges[*start + port] |= 1U << vl;
	g->edge_count += !g->unexplained;

	for (size_t i = 0; g->unexplained && i < g->cycle_length; i++) {
		struct lane to = g->cycle[(i + 1) % g->cycle_length].lane;

		if (graph_vertex(g, g->cycle[i].lane) == graph_vertex(g, from) && to.vl == vl &&
		    to.channel == next_switch(g, from)->first_port + port) {
			g->cycle[i].witness = *w;
			g->unexplained--;
		}
	}
}

/* The next vertex that the cursor's depends on, or NONE. */
static uint32_t advance(const struct graph *g, struct cursor *c)
{
	const struct node *next;
	unsigned vl;

	if (!g->start[c->vertex])
		return NONE;
	next = next_switch(g, lane_of(g, c->vertex));
	while (!c->left) {
		if (c->port == next->ports)
			return NONE;
		c->left = g->edges[g->start[c->vertex] + ++c->port];
	}
	vl = __builtin_ctz(c->left);
	c->left &= c->left - 1;
	return graph_vertex(g, (struct lane){ next->first_port + c->port, vl });
}

/* Depth first. Returns a vertex that is on a cycle, or NONE. */
static uint32_t find_cyclic_vertex(const struct graph *g)
{
	AUTO_FREE uint8_t *color = zeroed(vertex_count(g), 1);
	AUTO_FREE struct cursor *stack = zeroed(vertex_count(g), sizeof(*stack));

	for (uint32_t root = 0; root < vertex_count(g); root++) {
		size_t depth = 0;

		if (!g->start[root] || color[root] != UNSEEN)
			continue;
		color[root] = OPEN;
		stack[depth++] = (struct cursor){ .vertex = root };
		while (depth) {
			uint32_t next = advance(g, &stack[depth - 1]);

			if (next == NONE) {
				color[stack[--depth].vertex] = DONE;
			} else if (color[next] == OPEN) {
				return next;
			} else if (color[next] == UNSEEN) {
				color[next] = OPEN;
				stack[depth++] = (struct cursor){ .vertex = next };
			}
		}
	}
	return NONE;
}

struct visit {
	uint32_t vertex, parent, length;
};

static void keep_cycle(struct graph *g, const struct visit *queue, uint32_t last)
{
	free(g->cycle);
	g->cycle_length = queue[last].length;
	g->cycle = zeroed(g->cycle_length, sizeof(*g->cycle));
	for (size_t i = g->cycle_length; i-- > 0; last = queue[last].parent)
		g->cycle[i].lane = lane_of(g, queue[last].vertex);
}

/* Breadth first. Keeps the shortest cycle through root, if it beats the one in hand. */
static void shorten_through(struct graph *g, uint32_t root)
{
	AUTO_FREE bool *seen = zeroed(vertex_count(g), sizeof(bool));
	AUTO_FREE struct visit *queue = zeroed(vertex_count(g), sizeof(*queue));
	uint32_t count = 1;

	queue[0] = (struct visit){ .vertex = root, .length = 1 };
	for (uint32_t i = 0; i < count && (!g->cycle || queue[i].length < g->cycle_length); i++) {
		struct cursor c = { .vertex = queue[i].vertex };

		for (uint32_t next; (next = advance(g, &c)) != NONE;) {
			if (next == root) {
				keep_cycle(g, queue, i);
				return;
			}
			if (!seen[next])
				queue[count++] = (struct visit){ next, i, queue[i].length + 1 };
			seen[next] = true;
		}
	}
}

bool graph_find_cycle(struct graph *g)
{
	uint32_t root = find_cyclic_vertex(g);

	if (root == NONE)
		return false;
	shorten_through(g, root);
	for (size_t i = 1; i < g->cycle_length && i < SHORTENING_TRIES; i++)
		shorten_through(g, graph_vertex(g, g->cycle[i].lane));

	for (size_t i = 0; i < g->cycle_length; i++) {
		struct lane from = g->cycle[i].lane, to = g->cycle[(i + 1) % g->cycle_length].lane;
		unsigned port = to.channel - next_switch(g, from)->first_port;

		g->edges[g->start[graph_vertex(g, from)] + port] &= ~(1U << to.vl);
	}
	g->unexplained = g->cycle_length;
	return true;
}

bool graph_cycle_is_adaptive(const struct graph *g)
{
	for (size_t i = 0; i < g->cycle_length; i++)
		if (g->cycle[i].witness.chooser)
			return true;
	return false;
}
