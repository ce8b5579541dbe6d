#include "cli/outages/cabling.h"

#include <err.h>
#include <inttypes.h>

#include "routes/formats/alloc.h"
#include "routes/formats/topology.h"

#define GUID_FORMAT "0x%016" PRIx64
#define KEY_SIZE (2 * LINE_NAME_SIZE)
#define TOPOLOGY_SIZE_MAX (64 * 1024 * 1024)

/* One end of a cable. */
struct end {
	uint64_t guid;
	unsigned port;
	bool is_switch;
	const char *name; /* escaped */
};

/* rdma-ndd describes an adapter as "HOST DEVICE", with the host's name up to its first dot. */
static char *description_key(char key[static KEY_SIZE], const char *host, const char *port)
{
	snprintf(key, KEY_SIZE, "%.*s %s", (int)strcspn(host, ". "), host, port);
	return key;
}

static void add_cable(json_t *cabling, const struct end *host, const struct end *far)
{
	const char *device = strchr(host->name, ' ');
	char key[KEY_SIZE], port[LINE_NAME_SIZE];
	json_t *place;

	if (host->is_switch || !far->is_switch)
		return;
	snprintf(key, sizeof(key), GUID_FORMAT, far->guid);
	place = json_pack("{s:s, s:s, s:i}", "switch", far->name[0] ? far->name : key,
			  "switch_guid", key, "switch_port", (int)far->port);
	snprintf(key, sizeof(key), GUID_FORMAT, host->guid);
	json_object_set_new(cabling, key, place);
	if (!device)
		return;
	/* A description that two adapters share names neither. */
	snprintf(port, sizeof(port), "%s:%u", device + 1, host->port);
	description_key(key, host->name, port);
	json_object_set(cabling, key,
			json_object_get(cabling, key) &&
					!json_equal(json_object_get(cabling, key), place)
				? json_null()
				: place);
}

static bool read_infiniband(json_t *cabling, char *text, size_t length, const char *name)
{
	FILE *file = must(fmemopen(text, length, "r"));
	struct remarks remarks = { 0 };
	struct fabric f = { 0 };
	int r = topology_load(&f, file, name, &remarks);

	for (size_t i = 0; i < remarks.count; i++)
		if (remarks.all[i].kind != REMARK_NOTE) {
			fputs("psm-quiesce: ", stderr);
			remark_print(stderr, &remarks.all[i]);
		}
	if (r < 0 && !f.node_count)
		warnx("%s: nor is it as opaextractsellinks prints it, with a semicolon after each "
		      "field",
		      name);
	for (size_t i = 0; r == 0 && i < f.host_port_count; i++) {
		const struct endpoint *e = &f.endpoints[i];
		const struct port *p = endpoint_port(e);

		if (p->peer)
			add_cable(cabling,
				  &(struct end){ p->guid, e->port, false, e->node->name ?: "" },
				  &(struct end){ p->peer->guid, p->peer_port,
						 p->peer->kind == NODE_SWITCH,
						 p->peer->name ?: "" });
	}
	fabric_free(&f);
	remarks_free(&remarks);
	fclose(file);
	return r == 0;
}

/* Reads "NodeGUID;PortNum;NodeType;" and returns what follows, or NULL. */
static char *read_end(char *text, struct end *end)
{
	char *p;

	if (strncmp(text, "0x", 2) != 0)
		return NULL;
	end->guid = strtoull(text, &p, 16);
	if (*p != ';' || p - text > 18 || strspn(p + 1, "0123456789") - 1 > 2)
		return NULL;
	end->port = (unsigned)strtoul(p + 1, &p, 10);
	end->is_switch = strncmp(p, ";SW;", 4) == 0;
	return end->is_switch || strncmp(p, ";FI;", 4) == 0 ? p + 4 : NULL;
}

/* Each end has four fields. The last is free text, so the second end is found by its form. */
static bool read_link(json_t *cabling, char *line)
{
	struct end a, b;
	char *first = read_end(line, &a), *second = NULL, *mark = first, *names[2];

	while (mark && (mark = strchr(mark, ';')) && !(second = read_end(mark + 1, &b)))
		mark++;
	if (!second)
		return false;
	a.name = names[0] = fleet_printable((struct piece){ first, mark - first });
	b.name = names[1] = fleet_printable((struct piece){ second, strlen(second) });
	add_cable(cabling, &a, &b);
	add_cable(cabling, &b, &a);
	free(names[0]);
	free(names[1]);
	return true;
}

/* The description after a node's type may be empty. */
static bool ends_with_type(const char *line, const char *end)
{
	return end - line > 4 &&
	       (strncmp(end - 4, ";SW;", 4) == 0 || strncmp(end - 4, ";FI;", 4) == 0);
}

static bool read_omni_path(json_t *cabling, char *text, const char *name)
{
	size_t number = 0;

	for (char *line = text; *line; line = text) {
		char *end = line + strcspn(line, "\r\n");

		text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
		number++;
		/* A spreadsheet may have added empty columns. */
		while (end > line && strchr(" \t;", end[-1]) && !ends_with_type(line, end))
			end--;
		*end = '\0';
		line += strncmp(line, "\ufeff", 3) == 0 ? 3 : 0;
		line += strspn(line, " \t");
		/* The rest is opareport's progress, a heading or a prompt. */
		if ((strncmp(line, "0x", 2) == 0 || strstr(line, ";0x")) && *line != '#' &&
		    !read_link(cabling, line)) {
			warnx("%s:%zu: not a link as opaextractsellinks prints it: "
			      "NodeGUID;PortNum;NodeType;NodeDesc for each end",
			      name, number);
			return false;
		}
	}
	return true;
}

/* Whether a line begins with a GUID and a semicolon, which no line of the other dumps does. */
static bool is_omni_path(char *text)
{
	struct end end;

	for (char *p = text; (p = strstr(p, "0x")); p++)
		if ((p == text || strchr("\r\n\xbf", p[-1])) && read_end(p, &end))
			return true;
	return false;
}

/* It may be a pipe. Stops soon after the limit. */
static char *read_text(FILE *file, size_t *length)
{
	char block[BUFSIZ], *text = NULL;
	FILE *copy = must(open_memstream(&text, length));

	for (size_t n;
	     ftell(copy) <= TOPOLOGY_SIZE_MAX && (n = fread(block, 1, sizeof(block), file));)
		if (fwrite(block, 1, n, copy) != n)
			out_of_memory();
	fclose(copy);
	return must(text);
}

json_t *cabling_read(FILE *file, const char *name)
{
	AUTO_JSON json_t *cabling = must(json_object());
	size_t length;
	char *text = read_text(file, &length);
	bool good = false;

	if (ferror(file))
		warn("%s", name);
	else if (length == 0 || length > TOPOLOGY_SIZE_MAX)
		warnx("%s: %s", name,
		      length ? "a topology may have at most 64 MiB" : "the topology is empty");
	else if (is_omni_path(text) && strlen(text) == length)
		good = read_omni_path(cabling, text, name);
	else
		good = read_infiniband(cabling, text, length, name);
	free(text);
	return good ? json_incref(cabling) : NULL;
}

json_t *cabling_find(const json_t *cabling, const struct fleet_port *port)
{
	char key[KEY_SIZE];
	json_t *place;

	snprintf(key, sizeof(key), GUID_FORMAT, port->guid);
	place = port->guid ? json_object_get(cabling, key) : NULL;
	place = place
			?: json_object_get(cabling,
					   description_key(key, port->node_name, port->name));
	return json_is_object(place) ? place : NULL;
}
