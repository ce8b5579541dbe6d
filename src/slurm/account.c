#include "slurm/account.h"

#include <string.h>

#include "common/util.h"

#define KEY "\"psm-quiesce\""
#define BLANKS " \t\r\n"
#define NUMBER_MAX (1LL << 40) /* far from overflow in any sum */

long long account_paused_seconds(const struct account *a)
{
	long long seconds = a->closed_seconds;

	for (size_t i = 0; i < a->span_count; i++)
		seconds += a->spans[i].until - a->spans[i].from;
	return seconds;
}

long long account_until(const struct account *a)
{
	return a->span_count ? a->spans[a->span_count - 1].until : a->closed_until;
}

void account_add(struct account *a, struct span span)
{
	struct span all[ACCOUNT_SPANS_MAX + 1];
	size_t count = 0, i = 0, surplus;

	span.from = MAX(span.from, a->closed_until);
	if (span.until <= span.from)
		return;
	for (; i < a->span_count && a->spans[i].until < span.from; i++)
		all[count++] = a->spans[i];
	for (; i < a->span_count && a->spans[i].from <= span.until; i++)
		span = (struct span){ MIN(span.from, a->spans[i].from),
				      MAX(span.until, a->spans[i].until) };
	all[count++] = span;
	for (; i < a->span_count; i++)
		all[count++] = a->spans[i];

	surplus = count > ACCOUNT_SPANS_MAX;
	if (surplus) {
		a->closed_seconds += all[0].until - all[0].from;
		a->closed_until = all[0].until;
	}
	a->span_count = count - surplus;
	memcpy(a->spans, all + surplus, a->span_count * sizeof(all[0]));
}

static size_t find_node(const struct account *a, const char *node)
{
	size_t i = 0;

	while (i < a->node_count && strcmp(a->nodes[i], node) != 0)
		i++;
	return i;
}

bool account_lists(const struct account *a, const char *node)
{
	return find_node(a, node) < a->node_count;
}

void account_list(struct account *a, const char *node)
{
	if (account_lists(a, node) || a->node_count == ACCOUNT_NODES_MAX)
		return;
	COPY_STRING(a->nodes[a->node_count], node);
	a->node_count++;
}

void account_unlist(struct account *a, const char *node)
{
	size_t i = find_node(a, node);

	if (i < a->node_count)
		memmove(a->nodes[i], a->nodes[--a->node_count], ACCOUNT_NODE_SIZE);
}

/* Finds the account wherever the site's tools have moved it, and however they have spaced it. */
static json_t *find_account(const char *comment, const char **start, const char **end)
{
	for (const char *p = comment; (p = strstr(p, KEY));) {
		json_error_t where;
		json_t *found;

		p += strlen(KEY);
		p += strspn(p, BLANKS);
		if (*p != ':')
			continue;
		found = json_loads(p + 1, JSON_DISABLE_EOF_CHECK, &where);
		if (json_object_get(found, "paused_seconds")) {
			*start = p + 1;
			*end = *start + where.position;
			return found;
		}
		json_decref(found);
	}
	return NULL;
}

bool account_is_in(const char *comment)
{
	const char *start, *end;
	AUTO_JSON json_t *found = find_account(comment, &start, &end);

	return found != NULL;
}

static long long bounded(const json_t *value)
{
	double number = json_number_value(value);

	return number > 0 && number < NUMBER_MAX ? (long long)number : 0;
}

void account_read(struct account *a, const char *comment, long long run, json_t **steps)
{
	const char *start, *end;
	AUTO_JSON json_t *found = find_account(comment, &start, &end);
	json_t *item;
	size_t i;

	*a = (struct account){ .credit_minutes = bounded(json_object_get(found, "credit_minutes")),
			       .run = run };
	if (bounded(json_object_get(found, "run")) != run)
		json_object_clear(found);
	a->told_until = bounded(json_object_get(found, "told_until"));
	a->closed_until = bounded(json_object_get(found, "closed_until"));
	json_array_foreach(json_object_get(found, "spans"), i, item)
		account_add(a, (struct span){ bounded(json_array_get(item, 0)),
					      bounded(json_array_get(item, 1)) });
	a->closed_seconds += MAX(
		bounded(json_object_get(found, "paused_seconds")) - account_paused_seconds(a), 0);
	json_array_foreach(json_object_get(found, "nodes"), i, item)
		if (json_is_string(item))
			account_list(a, json_string_value(item));
	if (steps) {
		item = json_object_get(found, "steps");
		*steps = json_is_object(item) ? json_incref(item) : json_object();
	}
}

static void set_unless_empty(json_t *object, const char *key, json_t *value)
{
	if (json_integer_value(value) || json_array_size(value) || json_object_size(value))
		json_object_set(object, key, value);
	json_decref(value);
}

static char *format_account(const struct account *a, const json_t *steps)
{
	AUTO_JSON json_t *object =
		json_pack("{s:I, s:I}", "paused_seconds", (json_int_t)account_paused_seconds(a),
			  "credit_minutes", (json_int_t)a->credit_minutes);
	json_t *spans = json_array(), *nodes = json_array();

	for (size_t i = 0; i < a->span_count; i++)
		json_array_append_new(spans, json_pack("[I, I]", (json_int_t)a->spans[i].from,
						       (json_int_t)a->spans[i].until));
	for (size_t i = 0; i < a->node_count; i++)
		json_array_append_new(nodes, json_string(a->nodes[i]));
	set_unless_empty(object, "run", json_integer(a->run));
	set_unless_empty(object, "spans", spans);
	set_unless_empty(object, "closed_until", json_integer(a->closed_until));
	set_unless_empty(object, "told_until", json_integer(a->told_until));
	set_unless_empty(object, "nodes", nodes);
	set_unless_empty(object, "steps", json_deep_copy(steps));
	return json_dumps(object, JSON_FLAGS);
}

char *account_write(const struct account *a, const json_t *steps, const char *comment)
{
	const char *start, *end, *before = "", *after = "";
	AUTO_JSON json_t *old = find_account(comment, &start, &end);
	AUTO_JSON json_t *site =
		json_loads(comment, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
	AUTO_FREE char *text = format_account(a, steps);
	char *out;

	if (!old && json_is_object(site) && !json_object_get(site, "psm-quiesce")) {
		start = end = strrchr(comment, '}');
		before = json_object_size(site) ? "," KEY ":" : KEY ":";
	} else if (!old && json_is_array(site)) {
		/* Last, so that the site's elements keep their places. */
		start = end = strrchr(comment, ']');
		before = json_array_size(site) ? ",{" KEY ":" : "{" KEY ":";
		after = "}";
	} else if (!old && !site) {
		/* An object even when alone, for the site whose epilog adds its JSON later. */
		start = end = comment + strlen(comment);
		before = comment[0] ? " {" KEY ":" : "{" KEY ":";
		after = "}";
	} else if (!old) {
		return NULL;
	}
	if (!text || asprintf(&out, "%.*s%s%s%s%s", (int)(start - comment), comment, before, text,
			      after, end) < 0)
		return NULL;
	return out;
}
