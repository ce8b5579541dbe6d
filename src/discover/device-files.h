/* The device files through which processes reach an RDMA device. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/port.h"

enum file_kind {
	FILE_HFI1,    /* /dev/hfi1_N */
	FILE_QIB,     /* /dev/ipathN */
	FILE_QIB_ANY, /* /dev/ipath */
	FILE_UVERBS,  /* /dev/infiniband/uverbsN */
};

#define DEVICE_PATH_SIZE 48

struct device_file {
	char path[DEVICE_PATH_SIZE];
	char unit[32]; /* the kernel's name: "hfi1_0", "qib0", "uverbs0"; empty for FILE_QIB_ANY */
	enum file_kind kind;
	dev_t number;
	ino_t inode;
	/* Left empty, for the caller to fill. Of uverbs files, only those of hfi2 get any. */
	portset ports;
};

/* Finds them by name, in a new array. Returns the count or -errno. */
int device_files_list(struct device_file **out);

/* Whether a file of this name, in whatever directory, is probably one of them. */
bool device_files_is_likely_name(const char *name);
