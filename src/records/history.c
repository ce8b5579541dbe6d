#include "records/history.h"

#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#include "common/file.h"
#include "common/json.h"
#include "common/util.h"

#define TIMELINE_HEAD 4
#define TIMELINE_TAIL 8

/* Kinds past the limit, which only a damaged file could have, share the last place. */
static struct history_kind *kind_named(struct history *h, const char *name)
{
	struct history_kind *kind = h->kinds;

	while (kind < h->kinds + HISTORY_KINDS_MAX - 1 && kind->name[0] &&
	       strncmp(kind->name, name, sizeof(kind->name) - 1) != 0)
		kind++;
	if (!kind->name[0])
		COPY_STRING(kind->name, name);
	return kind;
}

static void make_way(struct history *h)
{
	struct history_kind *most = h->kinds;
	struct history_line *line = h->lines;
	unsigned head = 0;

	for (struct history_kind *kind = h->kinds; kind < h->kinds + HISTORY_KINDS_MAX; kind++)
		if (kind->count > most->count)
			most = kind;
	/* The start of the last outage stays, whatever its kind. */
	while ((line->outage == h->outage && head++ < TIMELINE_HEAD) || line->kind != most)
		line++;
	most->count--;
	free(line->json);
	h->count--;
	memmove(line, line + 1, (h->lines + h->count - line) * sizeof(*line));
}

static const char *keep_line(struct history *h, const json_t *event)
{
	const json_t *outage = json_object_get(event, "outage");
	AUTO_FREE char *json = json_dumps(event, JSON_FLAGS);
	struct history_line line = { .outage = outage ? json_integer_value(outage) : -1,
				     .kind = kind_named(h, json_text(event, "event")) };

	if (!json || asprintf(&line.json, "%s%c%s  %s", json, '\0', json_text(event, "time"),
			      json_text(event, "message")) < 0)
		return NULL;
	line.plain = line.json + strlen(json) + 1;
	h->outage = MAX(h->outage, line.outage);
	if (h->count == HISTORY_SIZE)
		make_way(h);
	line.kind->count++;
	h->lines[h->count++] = line;
	return line.json;
}

static void write_whole(struct history *h)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cleanup_close(&h->fd);
	h->fd = -1;
	if (!out)
		return;
	fprintf(out, "{\"format\":%d}\n", HISTORY_FORMAT);
	for (unsigned i = 0; i < h->count; i++)
		fprintf(out, "%s\n", h->lines[i].json);
	if (fclose(out) == 0 && file_replace(h->path, 0600, text, size) == 0)
		h->fd = open(h->path, O_WRONLY | O_APPEND | O_CLOEXEC);
	h->stored = h->count;
}

void history_add(struct history *h, const json_t *event)
{
	const char *text = keep_line(h, event);
	struct iovec line[2];

	if (!text)
		return;
	line[0] = (struct iovec){ (void *)text, strlen(text) };
	line[1] = (struct iovec){ "\n", 1 };
	/* While /run is full the old file stays, and each event tries again to replace it. */
	if (h->fd < 0 || ++h->stored > 2 * HISTORY_SIZE ||
	    writev(h->fd, line, 2) != (ssize_t)line[0].iov_len + 1)
		write_whole(h);
}

void history_open(struct history *h, const char *path, bool keep)
{
	AUTO_FCLOSE FILE *file = keep ? fopen(path, "re") : NULL;
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	h->path = path;
	h->fd = -1;
	while (file && getline(&line, &size, file) > 0) {
		AUTO_JSON json_t *event = json_loads(line, 0, NULL);

		if (json_text(event, "event")[0] && json_text(event, "message")[0])
			keep_line(h, event);
	}
}

static bool is_among(const json_t *id, const json_t *ids)
{
	json_t *other;
	size_t i;

	json_array_foreach(ids, i, other)
		if (json_equal(id, other))
			return true;
	return false;
}

static bool concerns(const json_t *event, const json_t *ids)
{
	json_t *id;
	size_t i;

	json_array_foreach(json_object_get(event, "jobs"), i, id)
		if (is_among(id, ids))
			return true;
	return is_among(json_object_get(event, "job"), ids);
}

/* The PIDs that a message lists may be those of several users' ranks. */
static void drop_pids(json_t *event)
{
	const char *message = json_text(event, "message");
	const char *from = strstr(message, " (PID "), *to = from ? strchr(from, ')') : NULL;

	if (to)
		json_object_set_new(event, "message",
				    json_sprintf("%.*s%s", (int)(from - message), message, to + 1));
}

/* The event as the view has it, as a new object, or NULL if it is not in the view. */
static json_t *load_line(const struct history_line *line, struct history_view view)
{
	bool of_port = strncmp(line->kind->name, "port-", strlen("port-")) == 0;
	AUTO_JSON json_t *event = json_loads(line->json, 0, NULL);
	json_t *jobs = json_object_get(event, "jobs");

	if ((view.own && !of_port && !concerns(event, view.own)) ||
	    (view.about && !concerns(event, view.about)))
		return NULL;
	for (size_t i = json_array_size(jobs); view.own && i-- > 0;)
		if (!is_among(json_array_get(jobs, i), view.own))
			json_array_remove(jobs, i);
	if (view.own && jobs)
		drop_pids(event);
	return json_incref(event);
}

void history_print(const struct history *h, struct history_view view, bool json, FILE *out)
{
	for (const struct history_line *line = h->lines; line < h->lines + h->count; line++) {
		bool whole = !view.own && !view.about;
		AUTO_JSON json_t *event = whole ? NULL : load_line(line, view);

		if (!whole && !event)
			continue;
		if (json && view.own)
			json_dumpf(event, out, JSON_FLAGS);
		else if (view.own)
			fprintf(out, "%s  %s", json_text(event, "time"),
				json_text(event, "message"));
		else
			fputs(json ? line->json : line->plain, out);
		fputc('\n', out);
	}
}

json_t *history_timeline(const struct history *h, struct history_view view, unsigned *omitted)
{
	const struct history_line *lines[HISTORY_SIZE];
	json_t *list = json_array();
	unsigned count = 0;

	for (const struct history_line *line = h->lines; line < h->lines + h->count; line++) {
		bool is_last = line->outage == h->outage;
		AUTO_JSON json_t *event = is_last && view.own ? load_line(line, view) : NULL;

		if (is_last && (!view.own || event))
			lines[count++] = line;
	}
	*omitted = count - MIN(count, TIMELINE_HEAD + TIMELINE_TAIL);
	for (unsigned i = 0; i < count; i++)
		if (i < TIMELINE_HEAD || i >= TIMELINE_HEAD + *omitted)
			json_array_append_new(list, load_line(lines[i], view));
	if (*omitted)
		json_object_set_new(json_array_get(list, TIMELINE_HEAD), "after_gap", json_true());
	return list;
}
