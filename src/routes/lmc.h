/* Settles which LIDs each port owns: 2^LMC of them, from its base LID. */
#pragma once

#include "routes/formats/unicast.h"

/*
 * Sets each endpoint's lmc from `given` unless that is negative, else from the topology if it
 * says, else from the tables. Returns the hosts' highest LMC, or -EINVAL. Sets *narrowed if
 * `given` leaves out LIDs that the input shows.
 */
int lmc_settle(struct fabric *f, const struct unicast *u, int given, bool *narrowed,
	       struct remarks *remarks);
