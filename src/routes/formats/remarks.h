/* What is said about the input. Only a note leaves the verdict as it is. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "common/util.h"

enum remark_kind {
	REMARK_NOTE,
	REMARK_DAMAGE, /* the verdict is broken-routes */
	REMARK_GAP,    /* what was read is sound, but may not be the whole fabric */
	REMARK_ERROR,  /* there is no verdict */
};

struct remark {
	enum remark_kind kind;
	const char *file;    /* escaped; NULL if it concerns no one file */
	unsigned long line;  /* 0 if it concerns no one line */
	unsigned long count; /* how often the like was met; the rest describes the first time */
	const char *format;
	char *text;
};

struct remarks {
	struct remark *all;
	size_t count;
};

/* Remarks with the same file and format are folded into one. The file's name is not copied. */
void remarks_addv(struct remarks *r, enum remark_kind kind, const char *file, unsigned long line,
		  const char *format, va_list args) PRINTF_LIKE(5, 0);
void remarks_note(struct remarks *r, const char *format, ...) PRINTF_LIKE(2, 3);

void remarks_add(struct remarks *r, enum remark_kind kind, const char *file, const char *format,
		 ...) PRINTF_LIKE(4, 5);

/* Returns -EINVAL. */
int remarks_error(struct remarks *r, const char *file, const char *format, ...) PRINTF_LIKE(3, 4);

const struct remark *remarks_find(const struct remarks *r, enum remark_kind kind);
void remarks_reclass(struct remarks *r, enum remark_kind from, enum remark_kind to);

/* "file:line: text", and a newline. */
void remark_print(FILE *out, const struct remark *r);

void remarks_free(struct remarks *r);
