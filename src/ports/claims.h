/* Decides which ports to watch on a node that has more of them than there are slots. */
#pragma once

#include "ports/port-table.h"

/* From the strongest claim on a slot to the weakest. */
enum claim {
	CLAIM_IN_USE,
	CLAIM_PSM_ADAPTER,
	CLAIM_PHYSICAL,
	CLAIM_ACTIVE_FUNCTION,
	CLAIM_IDLE_FUNCTION, /* a virtual function that is down: no loss if it is left out */
	CLAIM_IGNORED,
};

struct candidate {
	const struct sysfs_port *port;
	int slot; /* the one that it has, or -1 */
	enum claim claim;
	bool chosen;
};

/* Fills in claim and chosen. */
void claims_settle(const struct port_table *t, struct candidate *all, int count);
