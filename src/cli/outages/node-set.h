/* Sets of nodes as clush and dshbak write them. */
#pragma once

#include "common/json.h"

/* The names in "n[08-10,12],gpu1", as a new array. A set that is malformed or vast stays whole. */
json_t *node_set_expand(const char *set);
