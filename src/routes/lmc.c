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

		/* A switch has more than one LID only with lmc_esp0, which its own table shows. */
		port->lmc =
			e->port || (lmc && has_room(taken, port->lid, lmc) && shows_lmc(u, e, lmc))
				? lmc
				: 0;
	}
}

/* Routes to a LID that nobody owns are not followed, and may be the sign of a partial topology. */
static int check_unowned(const struct fabric *f, const struct unicast *u, struct remarks *remarks)
{
	AUTO_FREE bool *known = zeroed(LID_MAX + 1 + (1U << LMC_MAX), sizeof(bool));
	unsigned count = 0, example = 0, size = 0;

	for (size_t i = 0; i < f->endpoint_count; i++) {
		const struct port *port = endpoint_port(&f->endpoints[i]);

		if (port->lid)
			memset(known + port->lid, true, 1U << port->lmc);
	}
	for (size_t i = 0; i < u->count; i++)
		if (u->tables[i].size > size)
			size = u->tables[i].size;
	for (unsigned lid = 1; lid < size && lid <= LID_MAX; lid++)
		for (size_t i = 0; i < u->count && !known[lid]; i++)
			if (unicast_port(&u->tables[i], lid) != NO_PORT) {
				known[lid] = true;
				example = count++ ? example : lid;
			}
	/* Tools list every cable twice or every cable once, so a mix means that lines are missing.
	 */
	if (count && f->listed_twice && f->listed_once)
		return remarks_error(remarks, NULL,
				     "the topology seems cut short: it lists some cables from one "
				     "end only, and no port for LID %u, which the tables route",
				     example);
	if (count)
		remarks_note(remarks,
			     "the tables route %u LID%s that no port in the topology owns, such as "
			     "%u; those routes are not checked",
			     count, count == 1 ? "" : "s", example);
	return 0;
}

int lmc_settle(struct fabric *f, const struct unicast *u, int given, struct remarks *remarks)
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
		lmc = given;
	}
	if (given >= 0 || !f->states_lmc)
		apply(f, u, taken, lmc);
	return check_unowned(f, u, remarks) < 0 ? -EINVAL : (int)lmc;
}
