/*
 * Sets of Slurm's nodes, and running psm-quiesce on them. A set is a JSON object whose keys are the
 * names. Failures are -errno, explained by command_failure().
 */
#pragma once

#include <stdint.h>

#include "common/json.h"

/* Adds the nodes of a list such as n[1-3],m7. */
int nodes_add(json_t *set, const char *list);

/* Adds the nodes below a switch of Slurm's topology. */
int nodes_add_switch(json_t *set, const char *name);

void nodes_remove(json_t *set, json_t *others);

/* Sets *list to a new, short list, which is the same for the same set. */
int nodes_format(json_t *set, char **list);

/*
 * Runs psm-quiesce with these words on each node at once. That needs no allocation, so it reaches
 * full and drained nodes. Returns 0 if it succeeded on all. If not, *complaints is a new text with
 * a line for each thing that a node, or srun, had to say. Either way answers, unless it is NULL,
 * gets the text that each node printed under that node's name.
 */
int nodes_run(json_t *set, const char *const *words, json_t *answers, char **complaints);
