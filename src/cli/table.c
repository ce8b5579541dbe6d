#include "cli/table.h"

#include <err.h>
#include <stdarg.h>
#include <string.h>

#include "common/text.h"

struct table_cell {
	char *text;
	enum colour colour;
};

static bool wants_colour(void)
{
	static int wanted = -1;

	if (wanted < 0)
		wanted = isatty(STDOUT_FILENO) && !(getenv("NO_COLOR") ?: "")[0] &&
			 strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
	return wanted;
}

void print_coloured(enum colour colour, const char *text)
{
	if (colour != PLAIN && wants_colour())
		printf("\033[%dm%s\033[0m", colour, text);
	else
		fputs(text, stdout);
}

void table_start(struct table *t, const char *headings)
{
	*t = (struct table){ .columns = 1 };
	for (const char *p = headings; *p; p++)
		t->columns += *p == ' ';
	for (size_t i = 0; i < t->columns; i++) {
		int n = (int)strcspn(headings, " ");

		table_add(t, BOLD, "%.*s", n, headings);
		headings += n + 1;
	}
}

void table_add(struct table *t, enum colour colour, const char *format, ...)
{
	int *width = &t->widths[t->count % t->columns];
	va_list args;
	char *text;

	if (t->count % 256 == 0)
		t->cells = reallocarray(t->cells, t->count + 256, sizeof(*t->cells));
	va_start(args, format);
	if (!t->cells || vasprintf(&text, format, args) < 0)
		errx(EXIT_FAILURE, "out of memory");
	va_end(args);
	t->cells[t->count++] = (struct table_cell){ text, colour };
	*width = MAX(*width, text_width(text));
}

void table_finish(struct table *t)
{
	int owed = 0; /* blanks, printed only if something follows them */

	for (size_t i = 0; i < t->count; i++) {
		const struct table_cell *cell = &t->cells[i];
		size_t column = i % t->columns;

		if (cell->text[0]) {
			printf("%*s", owed, "");
			print_coloured(cell->colour, cell->text);
			owed = 0;
		}
		owed += t->widths[column] - text_width(cell->text) + 2;
		if (column == t->columns - 1) {
			putchar('\n');
			owed = 0;
		}
		free(cell->text);
	}
	free(t->cells);
}
