/* The device nodes through which processes reach an RDMA device. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/port.h"

enum node_kind {
	NODE_HFI1,    /* /dev/hfi1_N */
	NODE_QIB,     /* /dev/ipathN */
	NODE_QIB_ANY, /* /dev/ipath */
	NODE_UVERBS,  /* /dev/infiniband/uverbsN */
};

#define NODE_PATH_SIZE 48

struct node {
	char path[NODE_PATH_SIZE];
	char unit[32]; /* the kernel's name: "hfi1_0", "qib0", "uverbs0"; empty for NODE_QIB_ANY */
	enum node_kind kind;
	dev_t number;
	ino_t inode;
	portset ports; /* left empty, for the caller to fill */
};

/* Finds them by name, in a new array. Returns the count or -errno. */
int nodes_list(struct node **out);

/* Whether a file of this name, in whatever directory, is probably one of them. */
bool nodes_is_likely_name(const char *name);
