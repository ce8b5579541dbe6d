#include "common/proctext.h"

#include <string.h>

#include "common/util.h"

/* Reads the next blank-separated field as a number; false if it is not one. */
static bool next_number(const char **p, const char *end, int base, uint64_t *out)
{
	char field[24], *rest;
	size_t n = 0;

	while (*p < end && (**p == ' ' || **p == '\t'))
		(*p)++;
	for (; *p < end && (unsigned char)**p > ' '; (*p)++) {
		if (n + 1 == sizeof(field))
			return false;
		field[n++] = **p;
	}
	field[n] = '\0';
	*out = strtoull(field, &rest, base);
	return n > 0 && *rest == '\0';
}

int proctext_stat(const char *text, size_t length, struct proc_stat *out)
{
	/* Numbered as in proc(5). */
	enum {
		PPID = 4,
		PGRP,
		SESSION,
		TPGID = 8,
		STARTTIME = 22
	};
	/* The name may hold anything, parentheses too, so it ends at the last one. */
	const char *open = memchr(text, '(', length), *close = memrchr(text, ')', length);
	const char *end = text + length, *p;
	uint64_t fields[STARTTIME + 1];

	if (!open || !close || close < open || end - close < 3)
		return -EBADMSG;
	p = close + 3;
	for (int i = PPID; i <= STARTTIME; i++)
		if (!next_number(&p, end, 10, &fields[i]))
			return -EBADMSG;
	if (p == end)
		return -EBADMSG; /* the start time may have been cut short */

	*out = (struct proc_stat){
		.parent = (pid_t)fields[PPID],
		.group = (pid_t)fields[PGRP],
		.session = (pid_t)fields[SESSION],
		.foreground = (pid_t)fields[TPGID],
		.start_ticks = fields[STARTTIME],
	};
	memcpy(out->name, open + 1, MIN((size_t)(close - open - 1), sizeof(out->name) - 1));
	return 0;
}

static bool has_key(const char **p, const char *end, const char *key)
{
	size_t n = strlen(key);

	if ((size_t)(end - *p) <= n || memcmp(*p, key, n) != 0)
		return false;
	*p += n;
	return true;
}

static void status_line(const char *p, const char *end, struct proc_status *out)
{
	uint64_t n;

	/* Each resume waits for this, and most lines are of no interest. */
	if (*p != 'S' && *p != 'T' && *p != 'U')
		return;
	if (has_key(&p, end, "State:\t"))
		out->state = *p;
	else if (has_key(&p, end, "Tgid:"))
		out->process = next_number(&p, end, 10, &n) ? (pid_t)n : 0;
	else if (has_key(&p, end, "TracerPid:"))
		out->traced = next_number(&p, end, 10, &n) && n != 0;
	else if (has_key(&p, end, "Uid:"))
		out->uid = next_number(&p, end, 10, &n) ? (uid_t)n : (uid_t)-1;
	else if (has_key(&p, end, "SigPnd:"))
		out->thread_pending = next_number(&p, end, 16, &n) ? n : 0;
	else if (has_key(&p, end, "ShdPnd:"))
		out->has_pending = next_number(&p, end, 16, &out->shared_pending) && out->state;
	else if (has_key(&p, end, "SigBlk:"))
		out->blocked = next_number(&p, end, 16, &n) ? n : 0;
	else if (has_key(&p, end, "SigCgt:"))
		out->complete = next_number(&p, end, 16, &out->caught) && out->has_pending;
}

size_t proctext_status(const char *text, size_t length, struct proc_status *out)
{
	const char *p = text, *newline;

	while (!out->complete && (newline = memchr(p, '\n', length - (p - text)))) {
		status_line(p, newline, out);
		p = newline + 1;
	}
	return p - text;
}
