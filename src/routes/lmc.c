#include "routes/lmc.h"

#include "routes/formats/alloc.h"

/* Whether a port could own 2^lmc LIDs without taking another's base LID. */
static bool has_room(const bool *taken, unsigned base, unsigned lmc)
{
	for (unsigned i = 1; i < 1U << lmc; i++)
		if (taken[base + i])
			return false;
	return true;
}

/* The first host port that rules this LMC out, or NULL. */
static const struct endpoint *misfit(const struct fabric *f, const bool *taken, unsigned lmc)
{
	for (size_t i = 0; i < f->host_port_count; i++) {
		unsigned lid = endpoint_port(&f->endpoints[i])->lid;

		if (lid && (lid % (1U << lmc) || !has_room(taken, lid, lmc)))
			return &f->endpoints[i];
	}
	return NULL;
}

/* Whether the last switch on the way hands the port a LID that only this LMC or more gives it. */
static bool shows_lmc(const struct unicast *u, const struct endpoint *e, unsigned lmc)
{
	const struct port *port = endpoint_port(e);
	const struct node *last = e->port ? port->peer : e->node;

	if (!port->lid || last->kind != NODE_SWITCH)
		return false;
	for (unsigned i = 1U << (lmc - 1); i < 1U << lmc; i++)
		if (unicast_port(&u->tables[last->index], port->lid + i) == port->peer_port)
			return true;
	return false;
}

/* The LMC is the subnet's, so one host is evidence for all: a damaged table cannot hide a LID. */
static unsigned recover(const struct fabric *f, const struct unicast *u, const bool *taken)
{
	unsigned found = 0;

	for (unsigned lmc = 1; lmc <= LMC_MAX && !misfit(f, taken, lmc); lmc++)
		for (size_t i = 0; i < f->host_port_count && found < lmc; i++)
			if (shows_lmc(u, &f->endpoints[i], lmc))
				found = lmc;
	return found;
}

static unsigned stated(const struct fabric *f)
{
	unsigned highest = 0;

	for (size_t i = 0; i < f->host_port_count; i++)
		if (endpoint_port(&f->endpoints[i])->lmc > highest)
			highest = endpoint_port(&f->endpoints[i])->lmc;
	return highest;
}

static void apply(struct fabric *f, const struct unicast *u, const bool *taken, unsigned lmc)
{
	for (size_t i = 0; i < f->endpoint_count; i++) {
		const struct endpoint *e = &f->endpoints[i];
		struct port *port = endpoint_port(e);
		/*
		 * A switch or an aggregation node has more than one LID only if the tables show it.
		 */
		bool several = i < f->host_port_count ||
			       (lmc && has_room(taken, port->lid, lmc) && shows_lmc(u, e, lmc));

		port->lmc = several ? lmc : 0;
	}
}

int lmc_settle(struct fabric *f, const struct unicast *u, int given, bool *narrowed,
	       struct remarks *remarks)
{
	AUTO_FREE bool *taken = zeroed(f->lid_limit + 1, sizeof(bool));
	unsigned lmc;

	for (size_t i = 0; i < f->endpoint_count; i++) {
		unsigned lid = endpoint_port(&f->endpoints[i])->lid;

		if (lid && taken[lid])
			remarks_note(remarks, "LID %u belongs to more than one port", lid);
		taken[lid] = true;
	}
	lmc = f->states_lmc ? stated(f) : recover(f, u, taken);
	if (given >= 0) {
		const struct endpoint *e = misfit(f, taken, given);

		if (e)
			return remarks_error(
				remarks, NULL,
				"-l %d does not fit the topology: \"%s\" cannot own %u LIDs from "
				"LID %u; leave -l out to use the input's LMC",
				given, e->node->name, 1U << given, endpoint_port(e)->lid);
		if ((unsigned)given != lmc)
			remarks_note(remarks, "-l %d is used, but the input shows LMC %u", given,
				     lmc);
		*narrowed = (unsigned)given < lmc;
		lmc = given;
	}
	if (given >= 0 || !f->states_lmc)
		apply(f, u, taken, lmc);
	return (int)lmc;
}
