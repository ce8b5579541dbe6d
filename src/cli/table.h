/* Aligned tables and colour, for text that is already escaped. */
#pragma once

#include <stddef.h>

#include "common/util.h"

#define TABLE_COLUMNS_MAX 10

enum colour {
	PLAIN = 0,
	BOLD = 1,
	RED = 31,
	GREEN = 32,
	YELLOW = 33,
};

struct table {
	size_t columns, count;
	struct table_cell *cells;
	int widths[TABLE_COLUMNS_MAX];
};

/* headings: separated by spaces. */
void table_start(struct table *t, const char *headings);

/* Adds the next cell, row by row. */
void table_add(struct table *t, enum colour colour, const char *format, ...) PRINTF_LIKE(3, 4);

/* Prints the table and frees it. */
void table_finish(struct table *t);

/* In colour only on a terminal, and not if NO_COLOR is set. */
void print_coloured(enum colour colour, const char *text);
