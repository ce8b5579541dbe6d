/*
 * The members of a JSON object, by a table of names. jansson takes longer over a million lines than
 * the whole report may, so lines as the daemon writes them are scanned in place. A line with
 * anything else in it, valid or not, is left to jansson, and gives the same values.
 */
#pragma once

#include "cli/outages/line.h"

struct member {
	enum {
		MEMBER_ABSENT,
		MEMBER_NULL,
		MEMBER_TEXT,
		MEMBER_NUMBER,
		MEMBER_FLAG,
		MEMBER_LIST,
		MEMBER_OTHER,
	} type;
	struct piece text;
	double number; /* or a flag's 0 or 1 */
};

#define MEMBERS_MAX 16
#define MEMBER_NAME(text)              \
	{                              \
		text, sizeof(text) - 1 \
	}

/* An object, whose list holds objects of the inner shape. */
struct shape {
	const struct piece *names;
	size_t count;
	size_t list; /* the index of the member that is that list */
	const struct shape *inner;
};

typedef void scan_item_fn(const struct member *members, void *data);

/* Returns false, perhaps after some items, if the line needs jansson. */
bool scan_plain(const char *text, size_t length, const struct shape *shape, struct member *members,
		scan_item_fn *take_item, void *data);

void scan_tree(const json_t *object, const struct shape *shape, struct member *members,
	       scan_item_fn *take_item, void *data);
