#include "routes/formats/unicast.h"

#include <inttypes.h>

#include "routes/formats/alloc.h"
#include "routes/formats/noise.h"

/* A switch hands over its table in blocks of this many LIDs. */
#define BLOCK_LIDS 64

struct parser {
	struct unicast *unicast;
	const struct fabric *fabric;
	struct input *in;
	struct unicast_table *table; /* NULL between tables */
	struct unicast_table stranger;
	struct unicast_table earlier; /* of the same switch, if the file has it twice */
	uint64_t guid;
	bool colons;  /* the .fdbs layout */
	bool bare;    /* the last entry had nothing after its port */
	bool queried; /* the layout of dump_fts and ibroute, which ask the switches */
	uint64_t top; /* from the header; 0 in the .fdbs layout */
	uint64_t lines;
	unsigned long header_line;
	bool uncounted;    /* a whole table has lacked its count */
	unsigned shortest; /* the lowest last LID of the .fdbs tables that have ended */
	char rejoined[NOISE_REJOINED_SIZE];
};

static const struct marks marks = {
	.starts = (const char *const[]){ "0x", "Unicast lids", "dump_ucast", "LID    :", "PLFT_NUM",
					 NULL },
	.anywhere = (const char *const[]){ "Unicast lids", "] of switch ", "ucast_routes",
					   "portguid 0x", "lids dumped", "UNREACHABLE",
					   "HOPS UNKNOWN", " : yes", "path possible", NULL },
};

static void make_room(struct unicast_table *table, unsigned lids)
{
	unsigned size = (lids + 63) & ~63U;

	table->port = extended(table->port, table->size, size, NO_PORT);
	table->seen = extended(table->seen, table->size / 8, size / 8, 0);
	table->size = size;
}

void unicast_table_begin(struct unicast_table *table, const struct fabric *f)
{
	if (!table->size)
		make_room(table, f->lid_limit + 1);
}

void unicast_table_grow(struct unicast_table *table, unsigned lid)
{
	make_room(table, lid + lid / 4 + 1);
}

static void free_table(struct unicast_table *table)
{
	free(table->port);
	free(table->seen);
	*table = (struct unicast_table){ 0 };
}

static unsigned last_lid(const struct unicast_table *table)
{
	unsigned lid = table->size;

	while (lid && !unicast_has_line(table, lid))
		lid--;
	return lid;
}

bool unicast_block_repeats(const struct unicast_table *table, unsigned lid)
{
	unsigned first = lid - lid % BLOCK_LIDS,
		 last = MIN(first + BLOCK_LIDS - 1, last_lid(table));
	bool routed = false;

	if (!first || lid > last)
		return false;
	for (unsigned i = first; i <= last; i++) {
		if (table->port[i] != table->port[i - BLOCK_LIDS])
			return false;
		routed |= table->port[i] != NO_PORT;
	}
	return routed;
}

/* Whether the switch seems to keep every LID of a block for itself, though one is another's. */
static bool is_zeroed(const struct parser *p, unsigned first, unsigned last)
{
	const struct fabric *f = p->fabric;

	for (unsigned lid = first; lid <= last; lid++)
		if (unicast_port(p->table, lid) != 0)
			return false;
	for (size_t i = 0; first < last && i < f->endpoint_count; i++) {
		unsigned lid = endpoint_port(&f->endpoints[i])->lid;

		if (lid >= first && lid <= last &&
		    f->endpoints[i].node != fabric_switch(f, p->guid))
			return true;
	}
	return false;
}

/* dump_fts says that it could not read a block only on standard error, which is often not kept. */
static int refuse_zeros(struct parser *p)
{
	for (unsigned block = 0; p->queried && block <= p->top; block += BLOCK_LIDS) {
		unsigned first = MAX(block, 1), last = MIN(block + BLOCK_LIDS - 1, p->top);

		if (is_zeroed(p, first, last)) {
			p->in->number = p->header_line;
			input_remark(p->in, REMARK_ERROR,
				     "the table of switch 0x%016" PRIx64
				     " is all zeros from LID %u to "
				     "%u, which is how dump_fts prints a table that it could not "
				     "read; capture it again",
				     p->guid, first, last);
			return -EINVAL;
		}
	}
	return 0;
}

/* Two captures in one file must not add up, or one would fill in a table that the other lost. */
static void compare_with_earlier(struct parser *p)
{
	unsigned size = p->earlier.size ? MAX(p->earlier.size, p->table->size) : 0, lid = 1;

	while (lid < size && unicast_port(&p->earlier, lid) == unicast_port(p->table, lid))
		lid++;
	if (lid < size)
		input_remark(p->in, REMARK_DAMAGE,
			     "switch 0x%016" PRIx64 " has two tables, which differ at LID %u; if "
			     "the file holds several captures, keep only the last",
			     p->guid, lid);
	free_table(&p->earlier);
}

/*
 * For a table that ends without a count. The .fdbs layout has none, but its tables are equally
 * long. Old versions of ibroute fail just after the last entry, and so never print theirs.
 */
static int end_uncounted(struct parser *p, bool at_end)
{
	unsigned last = last_lid(p->table);
	bool excused = !at_end || p->uncounted || p->in->failure_line > p->header_line;

	if (p->colons ? at_end && last < p->shortest : last < p->top || !excused)
		input_remark(p->in, p->in->flaw,
			     "the file is cut short: the table of switch 0x%016" PRIx64
			     " ends early, after LID %u",
			     p->guid, last);
	p->shortest = p->shortest ? MIN(p->shortest, last) : last;
	p->uncounted = true;
	compare_with_earlier(p);
	return refuse_zeros(p);
}

/* A table whose first LID is not 0 is a further part of the switch's table. */
static int begin_table(struct parser *p, struct scan s, bool colons, uint64_t first)
{
	struct unicast *u = p->unicast;
	const struct node *node;

	if (!scan_0x(&s, &p->guid) || (colons && !scan_done(&s)) || p->in->unterminated)
		return input_reject(p->in);
	/* A .fdbs file is written at one go, but each of ibroute's tables takes a command. */
	if (!colons || !p->header_line)
		noise_allow(p->in);
	if (noise_forbid(p->in) < 0)
		return -EINVAL;
	node = fabric_switch(p->fabric, p->guid);
	if (node) {
		p->table = &u->tables[node->index];
		if (!first) {
			p->earlier = *p->table;
			*p->table = (struct unicast_table){ 0 };
		}
	} else if (u->stranger_count == LID_MAX) {
		return input_fail(p->in, "more switches than InfiniBand's %d unicast LIDs",
				  LID_MAX);
	} else {
		if (u->accept_strangers)
			APPEND(u->strangers, u->stranger_count, p->guid);
		else
			fabric_remark_unknown(p->in, REMARK_DAMAGE, "switch", p->guid);
		p->table = &p->stranger;
		free_table(p->table);
	}
	unicast_table_begin(p->table, p->fabric);
	p->header_line = p->in->number;
	p->colons = colons;
	p->lines = 0;
	return 0;
}

static inline void store(struct parser *p, unsigned lid, unsigned port)
{
	struct unicast_table *table = p->table;

	if (!unicast_has_line(table, lid)) {
		unicast_set(table, lid, port);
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

	if (noise_forbid(p->in) < 0)
		return -EINVAL;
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
		return fabric_fail_lid(p->in, lid);
	if (port > NO_PORT)
		return fabric_fail_port(p->in, port);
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
	/* Copies, since a store to the table could otherwise be taken to change any of these. */
	struct unicast_table table = *p->table;
	const bool colons = p->colons;
	unsigned long taken = 0;

	while ((size_t)(filled - c) > usual && !memcmp(c, "0x", 2) &&
	       (colons ? !memcmp(c + 6, " : ", 3) : c[6] == ' ')) {
		const uint8_t *d = c + port_at, *end = c + usual;
		unsigned h0 = scan_digits[c[2]] - 1U, h1 = scan_digits[c[3]] - 1U;
		unsigned h2 = scan_digits[c[4]] - 1U, h3 = scan_digits[c[5]] - 1U;
		unsigned d0 = d[0] - '0', d1 = d[1] - '0', d2 = d[2] - '0';
		unsigned lid = h0 << 12 | h1 << 8 | h2 << 4 | h3, port = d0 * 100 + d1 * 10 + d2;

		if ((h0 | h1 | h2 | h3) > 15 || d0 > 9 || d1 > 9 || d2 > 9 || d[3] != ' ' ||
		    lid > LID_MAX || port > NO_PORT || lid >= table.size ||
		    unicast_has_line(&table, lid))
			break;
		if (!colons || memcmp(c + 18, "   : yes\n", 9) != 0 ||
		    memcmp(c + 13, " : ", 3) != 0 || c[16] < '0' || c[17] < '0') {
			const uint8_t *last;

			end = memchr(d, '\n', filled - d);
			if (!end || end - c > INPUT_LINE_MAX)
				break;
			/* An entry that ends otherwise may have a tool's message in it. */
			last = end[-1] == '\r' ? end - 2 : end - 1;
			if (!colons && *last != ')' && *last != '\'' && *last != ' ')
				break;
			/* So may one that does not end with a name: "ibwarn: [7] ... (Lid 31)". */
			if (!colons && *last == ')' && last[-1] != '\'' && memchr(d, '[', end - d))
				break;
		}
		unicast_put(&table, lid, port);
		taken++;
		c = end + 1;
	}
	in->number += taken;
	p->lines += taken;
	in->next = (const char *)c;
}

/* "15 valid lids dumped". Without the "valid", OpenSM gives its top LID and not a count. */
static int end_table(struct parser *p, uint64_t count, struct scan s)
{
	bool counted = scan_text(&s, "valid");

	if (!scan_text(&s, "lids") || !scan_text(&s, "dumped") || !scan_done(&s) || !p->table)
		return input_reject(p->in);
	if (noise_forbid(p->in) < 0 || refuse_zeros(p) < 0)
		return -EINVAL;
	if (counted && count != p->lines)
		input_remark(p->in, REMARK_NOTE,
			     "the table has %" PRIu64 " entries, but its last line counts %" PRIu64,
			     p->lines, count);
	if (p->queried && p->top && p->top % BLOCK_LIDS == 0 &&
	    unicast_port(p->table, p->top) == NO_PORT)
		input_remark(
			p->in, REMARK_NOTE,
			"the top LID, %" PRIu64
			", has no entry; dump_fts can leave it out when it is a multiple of 64",
			p->top);
	compare_with_earlier(p);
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

/* What follows "Unicast lids [": "0x0-0xa] of switch ...", or from OpenSM "0-10] of ...". */
static int parse_range(struct parser *p, struct scan s)
{
	uint64_t first;

	p->queried = scan_0x(&s, &first);
	if (p->queried ? !scan_text(&s, "-") || !scan_0x(&s, &p->top)
		       : !scan_decimal(&s, &first) || !scan_text(&s, "-") ||
				 !scan_decimal(&s, &p->top))
		return input_reject(p->in);
	p->top = MIN(p->top, LID_MAX);
	p->unicast->queried |= p->queried;
	return scan_past(&s, " guid ") ? begin_table(p, s, false, first) : input_reject(p->in);
}

static bool scan_fdbs_header(struct scan *s)
{
	return scan_text(s, "dump_ucast_routes:") ||
	       scan_text(s, "osm_ucast_mgr_dump_ucast_routes:") ||
	       scan_text(s, "__osm_ucast_mgr_dump_ucast_routes:");
}

static int parse_other(struct parser *p, struct scan s)
{
	struct scan rest = s;
	bool colons = scan_fdbs_header(&rest);
	uint64_t n;

	if (colons || scan_text(&rest, "Unicast lids [")) {
		if (p->table && end_uncounted(p, false) < 0)
			return -EINVAL;
		p->table = NULL;
		p->queried = false;
		if (!colons)
			return parse_range(p, rest);
		return scan_text(&rest, "Switch") ? begin_table(p, rest, true, 0)
						  : input_reject(p->in);
	}
	if (is_column_heading(s))
		return noise_forbid(p->in);
	if (scan_ends(&s, "dumped") && scan_decimal(&rest, &n))
		return end_table(p, n, rest);
	if (scan_text(&rest, "PLFT_NUM:") && scan_decimal(&rest, &n) && scan_done(&rest))
		return n ? input_fail(p->in, UNICAST_SEVERAL_TABLES) : 0;
	return noise_line(p->in, s, &marks);
}

static int parse_line(void *state, struct scan s)
{
	struct parser *p = state;
	struct scan line;
	uint64_t lid;
	int r;

	if (p->queried && p->table && *s.at == '0' && noise_rejoin(p->in, &s, p->rejoined) < 0)
		return -EINVAL;
	line = s;
	if (!scan_0x(&s, &lid))
		return parse_other(p, s);
	if (!p->colons && noise_message(p->in, line) < 0)
		return -EINVAL;
	r = parse_entry(p, lid, s);
	if (r == 0 && p->table)
		take_plain_entries(p);
	return r;
}

/* With --against, a missing table is one of the differences. */
static void miss_tables(const struct parser *p)
{
	const struct unicast *u = p->unicast;
	const struct node *example = NULL;
	size_t missing = 0;

	for (size_t i = u->count; i-- > 0;)
		if (!u->tables[i].size) {
			example = p->fabric->switches[i];
			missing++;
		}
	if (!example || p->in->cut)
		return;
	if (p->in->failure_line) {
		p->in->number = p->in->failure_line;
		input_remark(
			p->in, REMARK_GAP,
			"the tool reported a failure here, and could not read the tables of %zu of "
			"the %zu switches, such as \"%s\"; capture them again",
			missing, u->count, example->name);
	} else {
		remarks_add(
			p->in->remarks, u->accept_strangers ? REMARK_NOTE : REMARK_DAMAGE,
			p->in->name,
			"the file lacks the tables of %zu of the %zu switches, such as \"%s\"; it "
			"may be cut short, or %s",
			missing, u->count, example->name,
			p->queried ? "those switches did not answer"
				   : "have been read during a rewrite");
	}
}

int unicast_read(struct unicast *u, const struct fabric *f, struct input *in)
{
	struct parser p = { .unicast = u, .fabric = f, .in = in };
	int r;

	u->count = f->switch_count;
	u->tables = zeroed(u->count, sizeof(*u->tables));
	r = input_parse(in, parse_line, &p);
	if (r == 0 && p.table && !in->cut)
		r = end_uncounted(&p, true);
	if (r == 0 && !p.header_line && u->count && !in->failure_line)
		r = noise_forbid(in);
	if (r == 0)
		miss_tables(&p);
	free_table(&p.stranger);
	free_table(&p.earlier);
	return r;
}

void unicast_free(struct unicast *u)
{
	for (size_t i = 0; i < u->count; i++)
		free_table(&u->tables[i]);
	free(u->tables);
	free(u->strangers);
}
