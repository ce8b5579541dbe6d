#include "routes/formats/remarks.h"

#include <errno.h>

#include "routes/formats/alloc.h"

void remarks_addv(struct remarks *r, enum remark_kind kind, const char *file, unsigned long line,
		  const char *format, va_list args)
{
	struct remark remark = {
		.kind = kind, .file = file, .line = line, .count = 1, .format = format
	};

	for (size_t i = 0; i < r->count; i++)
		if (r->all[i].format == format && r->all[i].file == file) {
			r->all[i].count++;
			return;
		}
	if (vasprintf(&remark.text, format, args) < 0)
		out_of_memory();
	APPEND(r->all, r->count, remark);
}

void remarks_note(struct remarks *r, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	remarks_addv(r, REMARK_NOTE, NULL, 0, format, args);
	va_end(args);
}

void remarks_add(struct remarks *r, enum remark_kind kind, const char *file, const char *format,
		 ...)
{
	va_list args;

	va_start(args, format);
	remarks_addv(r, kind, file, 0, format, args);
	va_end(args);
}

int remarks_error(struct remarks *r, const char *file, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	remarks_addv(r, REMARK_ERROR, file, 0, format, args);
	va_end(args);
	return -EINVAL;
}

const struct remark *remarks_find(const struct remarks *r, enum remark_kind kind)
{
	for (size_t i = 0; i < r->count; i++)
		if (r->all[i].kind == kind)
			return &r->all[i];
	return NULL;
}

void remarks_reclass(struct remarks *r, enum remark_kind from, enum remark_kind to)
{
	for (size_t i = 0; i < r->count; i++)
		if (r->all[i].kind == from)
			r->all[i].kind = to;
}

void remark_print(FILE *out, const struct remark *r)
{
	if (r->file && r->line)
		fprintf(out, "%s:%lu: ", r->file, r->line);
	else if (r->file)
		fprintf(out, "%s: ", r->file);
	fputs(r->text, out);
	if (r->count > 1)
		fprintf(out, " (and %lu more like it)", r->count - 1);
	fputc('\n', out);
}

void remarks_free(struct remarks *r)
{
	for (size_t i = 0; i < r->count; i++)
		free(r->all[i].text);
	free(r->all);
}
