/*
 * The keeper: a small process that stays behind for ranks that a SIGCONT could kill, while there is
 * no daemon. It resumes them at Active or at release_after, and leaves when a daemon comes.
 */
#pragma once

#include "signaller/rescue.h"

#define KEEPER_NAME "psmq-keeper"

/*
 * Resumes the ledger's ranks, but forks a keeper for those that must stay stopped; if it cannot,
 * they are resumed too. It gives up the ledger's lock, so nothing may write the ledger afterwards.
 */
struct toll keeper_hand_over(struct ledger *ledger);
