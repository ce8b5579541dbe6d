/* Reads a topology: a subnet list, or the output of ibnetdiscover with or without -p. */
#pragma once

#include "routes/formats/fabric.h"

#define TOPOLOGY_CONTENT "a subnet list or of ibnetdiscover's output"

/* Leaves the fabric finished. */
int topology_read(struct fabric *f, struct input *in);

/*
 * The same for another program, which gives a zeroed fabric and remarks and frees both whatever the
 * result. The name is the file's, escaped, and must outlive the remarks. Nothing is printed. After
 * -EINVAL, remarks_find(remarks, REMARK_ERROR) has the line and the cause. A discovery that failed
 * part of the way is no error here: it leaves a REMARK_GAP.
 */
int topology_load(struct fabric *f, FILE *file, const char *name, struct remarks *remarks);
