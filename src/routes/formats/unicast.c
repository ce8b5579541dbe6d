#include "routes/formats/unicast.h"

#include <inttypes.h>

#include "routes/formats/alloc.h"

struct parser {
	struct unicast *unicast;
	const struct fabric *fabric;
	struct input *in;
	struct unicast_table *table; /* NULL between tables */
	struct unicast_table stranger;
	uint64_t guid;
	bool colons;  /* the .fdbs layout */
	bool bare;    /* the last entry had nothing after its port */
	uint64_t top; /* from a header of dump_fts or ibroute, else 0 */
	uint64_t lines;
};

static void make_room(struct unicast_table *table, unsigned lids)
{
	unsigned size = (lids + 63) & ~63U;

	table->port = extended(table->port, table->size, size, NO_PORT);
	table->seen = extended(table->seen, table->size / 8, size / 8, 0);
	table->size = size;
}

static void free_table(struct unicast_table *table)
{
	free(table->port);
	free(table->seen);
	*table = (struct unicast_table){ 0 };
}

static int begin_table(struct parser *p, struct scan s, bool colons)
{
	struct unicast *u = p->unicast;
	const struct node *node;

	if (!scan_0x(&s, &p->guid) || (colons && !scan_done(&s)) || p->in->unterminated)
		return input_reject(p->in);
	node = fabric_switch(p->fabric, p->guid);
	if (node) {
		p->table = &u->tables[node->index];
	} else {
		if (u->accept_strangers)
			APPEND(u->strangers, u->stranger_count, p->guid);
		else
			fabric_remark_unknown(p->in, REMARK_DAMAGE, "switch", p->guid);
		p->table = &p->stranger;
		free_table(p->table);
	}
	if (!p->table->size)
		make_room(p->table, p->fabric->lid_limit + 1);
	p->colons = colons;
	p->lines = 0;
	return 0;
}

static inline void store(struct parser *p, unsigned lid, unsigned port)
{
	struct unicast_table *table = p->table;
	uint8_t bit = 1U << lid % 8;

	if (lid >= table->size)
		make_room(table, lid + lid / 4 + 1);
	if (!(table->seen[lid / 8] & bit)) {
		table->seen[lid / 8] |= bit;
		table->port[lid] = port;
	} else if (table->port[lid] != port) {
		input_remark(p->in, REMARK_DAMAGE,
			     "switch 0x%016" PRIx64 " has LID %u twice, with ports %u and %u",
			     p->guid, lid, table->port[lid], port);
	}
	p->lines++;
}

/* Whether an entry that lacks its newline is whole all the same, given what follows its port. */
static bool is_whole(const struct parser *p, const struct scan *rest)
{
	if (scan_done(rest))
		return p->bare && !is_blank(rest->end[-2]) &&
		       !is_blank(rest->end[-3]); /* three digits */
	if (p->colons)
		return scan_ends(rest, "yes") || scan_ends(rest, "UNKNOWN") || scan_ends(rest, "!");
	return scan_ends(rest, ")") ||
	       (scan_ends(rest, "'") && !scan_ends(rest, ": '") && *rest->at == '#');
}

static inline int parse_entry(struct parser *p, uint64_t lid, struct scan s)
{
	uint64_t port = NO_PORT;

	if (!p->table)
		return input_fail(p->in, "an entry comes before its switch's header");
	if (p->colons && !scan_text(&s, ":"))
		return input_reject(p->in);
	if (scan_decimal(&s, &port)) {
		if (!scan_done(&s) && *s.at != ':' && !is_blank(s.at[-1]))
			return input_reject(p->in);
		if (p->in->unterminated && !is_whole(p, &s))
			return input_reject(p->in);
		p->bare = scan_done(&s);
	} else if (!scan_text(&s, "UNREACHABLE")) {
		return input_reject(p->in);
	}
	if (lid > LID_MAX)
		return input_fail(p->in,
				  "LID %" PRIu64 " is past InfiniBand's limit of %d unicast LIDs",
				  lid, LID_MAX);
	if (port > NO_PORT)
		return input_fail(p->in, "port %" PRIu64 " is past InfiniBand's limit of %d ports",
				  port, PORT_MAX);
	store(p, lid, port);
	return 0;
}

/*
 * Nearly all of a run goes on lines like "0x00A1 : 003  : 01   : yes" and "0x00a1 003 : (...)",
 * so those that follow an entry are taken straight from the buffer. Whatever has another shape
 * is left to parse_entry().
 */
static inline void take_plain_entries(struct parser *p)
{
	const size_t usual = strlen("0x00A1 : 003  : 01   : yes");
	const size_t port_at = p->colons ? strlen("0x00A1 : ") : strlen("0x00a1 ");
	struct input *in = p->in;
	const uint8_t *c = (const uint8_t *)in->next, *filled = (const uint8_t *)in->filled;

	while ((size_t)(filled - c) > usual && !memcmp(c, "0x", 2) &&
	       (p->colons ? !memcmp(c + 6, " : ", 3) : c[6] == ' ')) {
		const uint8_t *d = c + port_at, *end = c + usual;
		unsigned h0 = scan_digits[c[2]] - 1U, h1 = scan_digits[c[3]] - 1U;
		unsigned h2 = scan_digits[c[4]] - 1U, h3 = scan_digits[c[5]] - 1U;
		unsigned d0 = d[0] - '0', d1 = d[1] - '0', d2 = d[2] - '0';
		unsigned lid = h0 << 12 | h1 << 8 | h2 << 4 | h3, port = d0 * 100 + d1 * 10 + d2;

		if ((h0 | h1 | h2 | h3) > 15 || d0 > 9 || d1 > 9 || d2 > 9 || d[3] != ' ' ||
		    lid > LID_MAX || port > NO_PORT)
			break;
		if (!p->colons || memcmp(c + 18, "   : yes\n", 9) != 0 ||
		    memcmp(c + 13, " : ", 3) != 0 || c[16] < '0' || c[17] < '0') {
			end = memchr(d, '\n', filled - d);
			if (!end || end - c > INPUT_LINE_MAX)
				break;
		}
		in->number++;
		store(p, lid, port);
		c = end + 1;
	}
	in->next = (const char *)c;
}

/* "15 valid lids dumped". Without the "valid", OpenSM gives its top LID and not a count. */
static int end_table(struct parser *p, uint64_t count, struct scan s)
{
	bool counted = scan_text(&s, "valid");

	if (!scan_text(&s, "lids") || !scan_text(&s, "dumped") || !scan_done(&s) || !p->table)
		return input_reject(p->in);
	if (counted && count != p->lines)
		input_remark(p->in, REMARK_NOTE,
			     "the table has %" PRIu64 " entries, but its last line counts %" PRIu64,
			     p->lines, count);
	if (p->top && p->top % 64 == 0 && p->top <= LID_MAX &&
	    unicast_port(p->table, p->top) == NO_PORT)
		input_remark(
			p->in, REMARK_NOTE,
			"the top LID, %" PRIu64
			", has no entry; dump_fts can leave it out when it is a multiple of 64",
			p->top);
	p->table = NULL;
	return 0;
}

static bool is_column_heading(struct scan s)
{
	if (scan_text(&s, "LID"))
		return scan_text(&s, ":") && scan_text(&s, "Port") &&
		       (scan_done(&s) || scan_ends(&s, "Optimal") || scan_ends(&s, "Hops"));
	if (scan_text(&s, "Lid"))
		return scan_text(&s, "Out") && scan_text(&s, "Destination") && scan_done(&s);
	return scan_text(&s, "Port") && scan_text(&s, "Info") && scan_done(&s);
}

static int parse_other(struct parser *p, struct scan s)
{
	struct scan rest = s;
	uint64_t n;

	if (scan_text(&s, "Unicast lids [")) {
		if (!scan_0x(&s, &n) || !scan_text(&s, "-") || !scan_0x(&s, &p->top))
			p->top = 0;
		return scan_past(&s, " guid ") ? begin_table(p, s, false) : input_reject(p->in);
	}
	if (scan_text(&rest, "dump_") || scan_text(&rest, "osm_ucast_mgr_dump_") ||
	    scan_text(&rest, "__osm_ucast_mgr_dump_"))
		return scan_text(&rest, "ucast_routes:") && scan_text(&rest, "Switch")
			       ? begin_table(p, rest, true)
			       : input_reject(p->in);
	if (is_column_heading(s))
		return 0;
	if (scan_decimal(&s, &n))
		return end_table(p, n, s);
	if (scan_text(&s, "PLFT_NUM:") && scan_decimal(&s, &n) && scan_done(&s))
		return n ? input_fail(p->in, "the switch has several tables (PLFT_NUM); adaptive "
					     "routing cannot be checked")
			 : 0;
	return input_other_line(p->in);
}

static int parse_line(void *state, struct scan s)
{
	struct parser *p = state;
	uint64_t lid;
	int r;

	if (!scan_0x(&s, &lid))
		return parse_other(p, s);
	r = parse_entry(p, lid, s);
	if (r == 0 && p->table)
		take_plain_entries(p);
	return r;
}

int unicast_read(struct unicast *u, const struct fabric *f, struct input *in)
{
	struct parser p = { .unicast = u, .fabric = f, .in = in };
	int r;

	u->count = f->switch_count;
	u->tables = zeroed(u->count, sizeof(*u->tables));
	r = input_parse(in, parse_line, &p);
	free_table(&p.stranger);
	if (r == 0 && !p.guid && u->count)
		input_remark(in, REMARK_NOTE,
			     "the file holds no tables; OpenSM empties it before each rewrite");
	return r;
}

void unicast_free(struct unicast *u)
{
	for (size_t i = 0; i < u->count; i++)
		free_table(&u->tables[i]);
	free(u->tables);
	free(u->strangers);
}
