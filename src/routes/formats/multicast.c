#include "routes/formats/multicast.h"

#include <inttypes.h>

#include "routes/formats/alloc.h"
#include "routes/formats/noise.h"

/* Where port 0 stands in a row of dump_fts -M. */
#define GRID_COLUMN 12

enum layout {
	LAYOUT_LIST,    /* 0xC000 : 0x001  0x00A */
	LAYOUT_PENDING, /* the heading has yet to say which of the next two */
	LAYOUT_GRID,    /* 0xc000        x   x */
	LAYOUT_MASK,    /* 0xc000      040a0000, from -n */
};

struct parser {
	struct multicast *multicast;
	const struct fabric *fabric;
	struct input *in;
	bool open;               /* inside a table */
	const struct node *node; /* NULL if the topology lacks the switch */
	enum layout layout;
	unsigned group;
	unsigned groups_read; /* in this table: one more than the highest */
	bool *listed;         /* by switch: the file has its table */
};

static const struct marks marks = {
	.starts = (const char *const[]){ "0xC", "0xc", "Switch 0x", "LID    :", NULL },
	.anywhere = (const char *const[]){ "Multicast mlids", "mlids dumped", "Out Port(s)",
					   ": 0x00", NULL },
};

static int add_port(struct parser *p, uint64_t port)
{
	struct multicast_table *table;

	if (port > PORT_MAX)
		return fabric_fail_port(p->in, port);
	if (!p->node)
		return 0;
	if (port > p->node->ports) {
		input_remark(p->in, REMARK_NOTE,
			     "a group has port %" PRIu64 " on a switch with %u ports", port,
			     p->node->ports);
		return 0;
	}
	table = &p->multicast->tables[p->node->index];
	if (p->group >= table->groups) {
		unsigned groups = p->group + p->group / 2 + 1;

		table->width = p->node->ports / 8 + 1;
		table->masks = extended(table->masks, table->groups * table->width,
					groups * table->width, 0);
		table->groups = groups;
	}
	table->masks[p->group * table->width + port / 8] |= 1U << port % 8;
	if (p->group >= p->multicast->groups)
		p->multicast->groups = p->group + 1;
	return 0;
}

static bool has_port(const struct multicast_table *table, unsigned group, unsigned port)
{
	return group < table->groups &&
	       table->masks[group * table->width + port / 8] & 1U << port % 8;
}

/* Whether each cable that is in a group at one switch is in it at the other. */
static bool trees_are_whole(const struct multicast *m, const struct fabric *f)
{
	for (size_t i = 0; i < f->channel_count; i++) {
		const struct channel *c = &f->channels[i];
		const struct multicast_table *near = &m->tables[c->from];
		unsigned port = i - f->switches[c->from]->first_port;

		for (unsigned group = 0; c->to_switch != NONE && group < near->groups; group++)
			if (has_port(near, group, port) &&
			    !has_port(&m->tables[c->to_switch], group, c->to_port))
				return false;
	}
	return true;
}

static int parse_list(struct parser *p, struct scan s)
{
	unsigned count = 0;
	int r = 0;

	if (!scan_text(&s, ":"))
		return input_reject(p->in);
	for (; r == 0 && !scan_done(&s); count++) {
		bool cut = p->in->unterminated && (size_t)(s.end - s.at) < strlen("0x001");
		uint64_t port;

		if (cut || !scan_0x(&s, &port))
			return input_reject(p->in);
		r = add_port(p, port);
	}
	/* A row cut between two ports looks whole, but leaves a branch that leads nowhere. */
	if (r == 0 && p->in->unterminated &&
	    (count < 2 || !trees_are_whole(p->multicast, p->fabric)))
		return input_reject(p->in);
	return r;
}

static int parse_grid(struct parser *p, struct scan s, const char *row)
{
	int r = 0;

	for (; r == 0 && !scan_done(&s); scan_skip(&s, 1)) {
		ptrdiff_t column = s.at - row - GRID_COLUMN;

		if (*s.at != 'x' || column < 0 || column % 2 || memchr(row, '\t', s.at - row))
			return input_fail(p->in, "the row's marks do not line up with the ports");
		r = add_port(p, column / 2);
	}
	return r;
}

/* Four digits for ports 0 to 15, the next four for 16 to 31, and so on. */
static int parse_mask(struct parser *p, struct scan s)
{
	int r = 0;

	for (unsigned first = 0; !scan_done(&s); first += 16, s.at += 4) {
		struct scan digits = { s.at, s.end - s.at < 4 ? s.at : s.at + 4 };
		uint64_t mask;

		if (!scan_hex(&digits, &mask) || !scan_done(&digits))
			return input_reject(p->in);
		for (; mask && r == 0; mask &= mask - 1)
			r = add_port(p, first + __builtin_ctzll(mask));
	}
	return r;
}

static int parse_row(struct parser *p, uint64_t mlid, struct scan s, const char *row)
{
	if (noise_forbid(p->in) < 0)
		return -EINVAL;
	if (!p->open)
		return input_fail(p->in, "an entry comes before its switch's header");
	if (mlid < MLID_FIRST || mlid > MLID_LAST)
		return input_fail(p->in, "0x%04" PRIx64 " is not a multicast LID", mlid);
	p->group = mlid - MLID_FIRST;
	p->groups_read = MAX(p->groups_read, p->group + 1);
	if (p->layout == LAYOUT_LIST)
		return parse_list(p, s);
	/* The other layouts end with a count, so a row is never their last line. */
	if (p->layout == LAYOUT_PENDING || p->in->unterminated)
		return input_fail(p->in, "a row comes before the heading of its columns");
	return p->layout == LAYOUT_GRID ? parse_grid(p, s, row) : parse_mask(p, s);
}

static void miss_count(struct parser *p)
{
	if (p->open && p->layout != LAYOUT_LIST && !p->in->cut)
		input_remark(
			p->in, p->in->flaw,
			"the file is cut short: a table ends before its count of mlids dumped");
}

static int begin_table(struct parser *p, struct scan s, enum layout layout)
{
	uint64_t guid;

	if (!scan_0x(&s, &guid) || (layout == LAYOUT_LIST && !scan_done(&s)) || p->in->unterminated)
		return input_reject(p->in);
	miss_count(p);
	/* Each grid may come from a command of its own. */
	if (layout != LAYOUT_LIST || !p->open)
		noise_allow(p->in);
	if (noise_forbid(p->in) < 0)
		return -EINVAL;
	p->layout = layout;
	p->node = fabric_switch(p->fabric, guid);
	p->open = true;
	p->groups_read = 0;
	if (p->node)
		p->listed[p->node->index] = true;
	return p->node ? 0 : fabric_remark_unknown(p->in, p->in->flaw, "switch", guid);
}

static int parse_heading(struct parser *p, struct scan s)
{
	struct scan line = s;

	if (!p->open)
		return noise_line(p->in, line, &marks);
	if (scan_starts(&s, "Ports:")) {
		p->layout = LAYOUT_GRID;
		if (!scan_starts(&s, "Ports: 0 1") || s.at - p->in->line.at < 5)
			return input_fail(p->in, "the blanks of this grid were changed, so its "
						 "columns cannot be told apart");
		return 0;
	}
	if (scan_text(&s, "MLid")) {
		if (scan_text(&s, "Port Mask"))
			p->layout = LAYOUT_MASK;
		return scan_done(&s) ? 0 : input_reject(p->in);
	}
	/* The tens of the port numbers stand above the ruler. */
	if (p->layout == LAYOUT_PENDING && scan_starts(&s, "0 "))
		return 0;
	if (scan_text(&s, "LID") && scan_text(&s, ":") && scan_text(&s, "Out Port(s)") &&
	    scan_done(&s) && !p->in->unterminated)
		return 0;
	return noise_line(p->in, line, &marks);
}

static int parse_line(void *state, struct scan s)
{
	struct parser *p = state;
	struct scan rest = s;
	int r = scan_starts(&s, "0x") && p->layout == LAYOUT_LIST ? 0 : noise_message(p->in, s);
	uint64_t n;

	if (r != 0)
		return r;
	if (scan_0x(&rest, &n))
		return parse_row(p, n, rest, s.at);
	if (scan_starts(&s, "Switch multicast mlid capability"))
		return 0;
	if (scan_text(&rest, "Switch") && scan_starts(&rest, "0x"))
		return begin_table(p, rest, LAYOUT_LIST);
	if (scan_text(&rest, "Multicast mlids") && scan_past(&rest, " guid "))
		return begin_table(p, rest, LAYOUT_PENDING);
	if (scan_decimal(&rest, &n) && scan_ends(&rest, "mlids dumped")) {
		p->open = false;
		return noise_forbid(p->in);
	}
	return parse_heading(p, s);
}

/* A switch that a group's tree leads to, though the file ends without its row for the group. */
static const struct node *find_cut_branch(const struct parser *p)
{
	const struct fabric *f = p->fabric;

	for (size_t i = 0; i < f->channel_count; i++) {
		const struct channel *c = &f->channels[i];
		const struct multicast_table *near = &p->multicast->tables[c->from];
		unsigned port = i - f->switches[c->from]->first_port;
		bool last = p->node && p->node->index == c->to_switch;

		if (c->to_switch == NONE || (p->listed[c->to_switch] && !last))
			continue;
		for (unsigned group = last ? p->groups_read : 0; group < near->groups; group++)
			if (has_port(near, group, port))
				return f->switches[c->to_switch];
	}
	return NULL;
}

/* dump_fts prints a table for every switch, but OpenSM only for those that are in a group. */
static void miss_tables(const struct parser *p)
{
	struct input *in = p->in;
	const struct node *missing = NULL;

	if (p->layout == LAYOUT_LIST && !in->failure_line)
		missing = find_cut_branch(p);
	else
		for (size_t i = p->multicast->count; i-- > 0;)
			if (!p->listed[i])
				missing = p->fabric->switches[i];
	if (!missing || in->cut)
		return;
	if (in->failure_line) {
		in->number = in->failure_line;
		input_remark(in, in->flaw == REMARK_NOTE ? REMARK_NOTE : REMARK_GAP,
			     "the tool reported a failure here, and could not read the multicast "
			     "table of \"%s\"; capture the tables again",
			     missing->name);
	} else {
		remarks_add(in->remarks, in->flaw, in->name,
			    "the file lacks all or part of the multicast table of \"%s\"; it may "
			    "be cut short",
			    missing->name);
	}
}

int multicast_read(struct multicast *m, const struct fabric *f, struct input *in)
{
	AUTO_FREE bool *listed = zeroed(f->switch_count, sizeof(*listed));
	struct parser p = { .multicast = m, .fabric = f, .in = in, .listed = listed };
	int r;

	m->count = f->switch_count;
	m->tables = zeroed(m->count, sizeof(*m->tables));
	r = input_parse(in, parse_line, &p);
	if (r < 0)
		return r;
	miss_count(&p);
	miss_tables(&p);
	return in->understood || !m->count || in->failure_line ? 0 : noise_forbid(in);
}

unsigned multicast_ports(const struct multicast_table *table, unsigned group,
			 uint8_t ports[static PORT_MAX + 1])
{
	unsigned count = 0;

	for (unsigned i = 0; group < table->groups && i < table->width; i++)
		for (unsigned mask = table->masks[group * table->width + i]; mask; mask &= mask - 1)
			ports[count++] = 8 * i + __builtin_ctz(mask);
	return count;
}

void multicast_free(struct multicast *m)
{
	for (size_t i = 0; i < m->count; i++)
		free(m->tables[i].masks);
	free(m->tables);
}
