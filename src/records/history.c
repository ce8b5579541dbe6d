#include "records/history.h"

#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#include "common/file.h"
#include "common/json.h"
#include "common/util.h"

#define TIMELINE_HEAD 4
#define TIMELINE_TAIL 8

static const struct history_line *line_at(const struct history *h, unsigned i)
{
	return &h->lines[(h->first + i) % HISTORY_SIZE];
}

static const char *keep_line(struct history *h, const json_t *event)
{
	struct history_line *line = &h->lines[(h->first + h->count) % HISTORY_SIZE];
	const json_t *outage = json_object_get(event, "outage");
	char *text = json_dumps(event, JSON_FLAGS);

	if (!text)
		return NULL;
	if (h->count < HISTORY_SIZE)
		h->count++;
	else
		h->first = (h->first + 1) % HISTORY_SIZE;
	free(line->text);
	*line = (struct history_line){
		.text = text,
		.outage = outage ? json_integer_value(outage) : -1,
		.of_port = strncmp(json_text(event, "event"), "port-", strlen("port-")) == 0,
	};
	h->outage = MAX(h->outage, line->outage);
	return text;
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
		fprintf(out, "%s\n", line_at(h, i)->text);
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

static bool is_named(const json_t *id, const char *job, const char *alias)
{
	return json_is_string(id) && (strcmp(json_string_value(id), job) == 0 ||
				      strcmp(json_string_value(id), alias) == 0);
}

static bool concerns(const json_t *event, const char *job, const char *alias)
{
	json_t *id;
	size_t i;

	json_array_foreach(json_object_get(event, "jobs"), i, id)
		if (is_named(id, job, alias))
			return true;
	return is_named(json_object_get(event, "job"), job, alias);
}

static json_t *load_line(const struct history_line *line, bool privileged)
{
	json_t *event = json_loads(line->text, 0, NULL);

	if (!privileged)
		json_object_del(event, "jobs");
	return event;
}

json_t *history_list(const struct history *h, bool privileged, const char *job, const char *alias)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < h->count; i++) {
		AUTO_JSON json_t *event = NULL;

		if (!privileged && !line_at(h, i)->of_port)
			continue;
		event = load_line(line_at(h, i), privileged);
		if (!job || concerns(event, job, alias))
			json_array_append(list, event);
	}
	return list;
}

json_t *history_timeline(const struct history *h, bool privileged, unsigned *omitted)
{
	const struct history_line *lines[HISTORY_SIZE];
	json_t *list = json_array();
	unsigned count = 0;

	for (unsigned i = 0; i < h->count; i++)
		if (line_at(h, i)->outage == h->outage && (privileged || line_at(h, i)->of_port))
			lines[count++] = line_at(h, i);
	*omitted = count - MIN(count, TIMELINE_HEAD + TIMELINE_TAIL);
	for (unsigned i = 0; i < count; i++)
		if (i < TIMELINE_HEAD || i >= TIMELINE_HEAD + *omitted)
			json_array_append_new(list, load_line(lines[i], privileged));
	if (*omitted)
		json_object_set_new(json_array_get(list, TIMELINE_HEAD), "after_gap", json_true());
	return list;
}
