/*
 * NVIDIA does not publish the layout. This is the one that public parsers of real files accept:
 *
 *   File version: 3
 *   Switch 0x0002c90200400000              and any settings of the switch, on any number of lines
 *   Groups Definition:
 *   Group  Sub Group  WHBF  Ports
 *   3      0          0     1,2,
 *   LFT Definition:
 *   PLFT_NUM: 0, top: 0x000a
 *   LID     Static Port  Lid State  Group
 *   0x0009  1            Free       3
 */
#include "routes/formats/adaptive.h"

#include <inttypes.h>

#include "routes/formats/alloc.h"

#define VERSION_MAX 3
#define GROUP_MAX (UINT16_MAX - 1)

/* What the next line may be, in the order of the file. */
enum place {
	AT_VERSION,
	AT_FIRST_SWITCH,
	IN_SETTINGS,
	AT_GROUP_HEADING,
	IN_GROUPS,
	AT_TOP,
	AT_ENTRY_HEADING,
	IN_ENTRIES,
};

struct parser {
	struct adaptive *adaptive;
	struct unicast fixed; /* the static ports */
	const struct fabric *fabric;
	struct input *in;
	enum place place;
	const struct node *node;
	struct adaptive_table *table;
	uint16_t *index_of; /* by group number: as in group_of, for this switch */
	uint64_t top;
	unsigned long data_line; /* the last */
};

static bool is_line(struct scan s, const char *const *words)
{
	for (; *words; words++)
		if (!scan_text(&s, *words))
			return false;
	return scan_done(&s);
}

#define IS_LINE(s, ...) is_line(s, (const char *const[]){ __VA_ARGS__, NULL })

static bool is_rule(struct scan s)
{
	while (scan_text(&s, "-"))
		;
	return scan_done(&s);
}

static int parse_version(struct parser *p, struct scan s)
{
	uint64_t version;

	if (!scan_text(&s, ADAPTIVE_OPENING) || !scan_decimal(&s, &version) || !scan_done(&s))
		return input_reject(p->in);
	if (version > VERSION_MAX)
		return input_fail(p->in,
				  "adaptive routing tables of version %" PRIu64
				  " are not understood; the highest known is %d",
				  version, VERSION_MAX);
	p->place = AT_FIRST_SWITCH;
	return 0;
}

static int begin_switch(struct parser *p, struct scan s)
{
	uint64_t guid;

	if (!scan_text(&s, "Switch") || !scan_0x(&s, &guid) || p->in->unterminated)
		return input_reject(p->in);
	p->node = fabric_switch(p->fabric, guid);
	if (!p->node)
		return fabric_remark_unknown(p->in, REMARK_ERROR, "switch", guid);
	if (p->fixed.tables[p->node->index].size)
		return input_fail(p->in, "switch 0x%016" PRIx64 " is listed twice", guid);
	unicast_table_begin(&p->fixed.tables[p->node->index], p->fabric);
	for (size_t i = 0; p->table && i < p->table->group_count; i++)
		p->index_of[p->table->groups[i].number] = 0;
	p->table = &p->adaptive->tables[p->node->index];
	p->place = IN_SETTINGS;
	return 0;
}

/* Settings can only narrow what the groups allow, as by turning adaptive routing off for an SL. */
static int parse_setting(struct parser *p, struct scan s)
{
	uint64_t n;

	if (IS_LINE(s, "Groups Definition:")) {
		p->place = AT_GROUP_HEADING;
		return 0;
	}
	if (scan_starts(&s, "0x") || scan_find(&s, "Definition") ||
	    (scan_text(&s, "Switch") && scan_0x(&s, &n)))
		return input_reject(p->in);
	input_remark(
		p->in, REMARK_NOTE,
		"a switch's settings were passed over, so every SL is taken to use the groups");
	return 0;
}

static int parse_group(struct parser *p, struct scan s)
{
	struct adaptive_table *table = p->table;
	uint64_t number, unused, port;

	if (!scan_decimal(&s, &number) || !scan_decimal(&s, &unused) || !scan_decimal(&s, &unused))
		return input_reject(p->in);
	if (number > GROUP_MAX)
		return input_fail(p->in, "group %" PRIu64 " is past the limit of %d", number,
				  GROUP_MAX);
	if (!p->index_of[number]) {
		APPEND(table->groups, table->group_count, (struct port_group){ .number = number });
		p->index_of[number] = table->group_count;
	}
	while (!scan_done(&s)) {
		if (!scan_decimal(&s, &port) || !(scan_text(&s, ",") || scan_done(&s)))
			return input_reject(p->in);
		if (port > PORT_MAX)
			return fabric_fail_port(p->in, port);
		port_set_add(&table->groups[p->index_of[number] - 1].ports, port);
	}
	return 0;
}

static int parse_top(struct parser *p, struct scan s)
{
	uint64_t number;

	if (!scan_text(&s, "PLFT_NUM:") || !scan_decimal(&s, &number))
		return input_reject(p->in);
	if (number)
		return input_fail(p->in, UNICAST_SEVERAL_TABLES);
	if (p->place != AT_TOP || !scan_text(&s, ",") || !scan_text(&s, "top:") ||
	    !scan_0x(&s, &p->top) || !scan_done(&s))
		return input_reject(p->in);
	if (p->top > LID_MAX)
		return fabric_fail_lid(p->in, p->top);
	p->place = AT_ENTRY_HEADING;
	return 0;
}

/* Whether a group's number, at the very end of the file, could be what is left of another's. */
static bool could_be_cut(const struct adaptive_table *table, uint64_t number)
{
	for (size_t i = 0; i < table->group_count; i++)
		for (unsigned rest = table->groups[i].number / 10; rest; rest /= 10)
			if (rest == number)
				return true;
	return false;
}

static int join_group(struct parser *p, unsigned lid, uint64_t number)
{
	struct adaptive_table *table = p->table;

	if (number > GROUP_MAX || !p->index_of[number] ||
	    (p->in->unterminated && could_be_cut(table, number)))
		return input_fail(
			p->in, "LID %u is in group %" PRIu64 ", which the switch does not define",
			lid, number);
	p->adaptive->switches_in_use += !table->size;
	if (lid >= table->size) {
		unsigned size = (lid > p->top ? LID_MAX : p->top) + 1;

		table->group_of = extended(table->group_of, table->size * sizeof(uint16_t),
					   size * sizeof(uint16_t), 0);
		table->size = size;
	}
	table->group_of[lid] = p->index_of[number];
	return 0;
}

static inline int parse_entry(struct parser *p, uint64_t lid, struct scan s)
{
	struct unicast_table *fixed = &p->fixed.tables[p->node->index];
	uint64_t port = NO_PORT, number = 0;
	bool chooses = false;

	if (scan_decimal(&s, &port)) {
		/* Bounded keeps a burst on one port, and HBF a flow; either may be any of the
		 * group. */
		chooses = scan_text(&s, "Free") || scan_text(&s, "HBF") || scan_text(&s, "Bounded");
		if (!chooses && !scan_text(&s, "Static"))
			return input_reject(p->in);
		if (!scan_decimal(&s, &number) && chooses)
			return input_reject(p->in);
	} else if (!scan_text(&s, "UNREACHABLE")) {
		return input_reject(p->in);
	}
	if (!scan_done(&s))
		return input_reject(p->in);
	if (lid > LID_MAX)
		return fabric_fail_lid(p->in, lid);
	if (port > NO_PORT)
		return fabric_fail_port(p->in, port);
	if (unicast_has_line(fixed, lid))
		return input_fail(p->in, "the switch has LID %" PRIu64 " twice", lid);
	unicast_set(fixed, lid, port);
	return chooses ? join_group(p, lid, number) : 0;
}

static int move_on(struct parser *p, bool fits, enum place next)
{
	if (!fits)
		return input_reject(p->in);
	p->place = next;
	return 0;
}

static inline int parse_line(void *state, struct scan s)
{
	struct parser *p = state;
	uint64_t lid;

	p->data_line = p->in->number;
	if (p->place == IN_ENTRIES && scan_0x(&s, &lid))
		return parse_entry(p, lid, s);
	if (is_rule(s))
		return 0;
	switch (p->place) {
	case AT_VERSION:
		return parse_version(p, s);
	case AT_FIRST_SWITCH:
		return begin_switch(p, s);
	case IN_SETTINGS:
		return parse_setting(p, s);
	case AT_GROUP_HEADING:
		return move_on(p, IS_LINE(s, "Group", "Sub Group", "WHBF", "Ports"), IN_GROUPS);
	case IN_GROUPS:
		return IS_LINE(s, "LFT Definition:") ? move_on(p, true, AT_TOP) : parse_group(p, s);
	case AT_TOP:
		return parse_top(p, s);
	case AT_ENTRY_HEADING:
		return move_on(p, IS_LINE(s, "LID", "Static Port", "Lid State", "Group"),
			       IN_ENTRIES);
	case IN_ENTRIES:
		if (IS_LINE(s, "LFT Definition:"))
			return input_fail(p->in, UNICAST_SEVERAL_TABLES);
		return scan_starts(&s, "PLFT_NUM:") ? parse_top(p, s) : begin_switch(p, s);
	}
	abort();
}

/*
 * A switch that is not listed routes statically, but only a closing comment shows the list whole.
 */
static int check_whole(const struct parser *p, bool has_other_tables)
{
	struct input *in = p->in;
	bool closed = in->comment_line > p->data_line;

	if (p->place == AT_VERSION && !in->comment_line)
		return remarks_error(in->remarks, in->name,
				     "the file is empty, so the adaptive routing is unknown");
	if (!p->node)
		remarks_add(in->remarks, REMARK_NOTE, in->name,
			    "the file lists no switch, so all routing is taken to be static");
	if (p->node &&
	    (p->place != IN_ENTRIES ||
	     (!closed && !unicast_has_line(&p->fixed.tables[p->node->index], p->top) && p->top)))
		return remarks_error(
			in->remarks, in->name,
			"the file is cut short: the adaptive routing table of \"%s\" ends early",
			p->node->name);
	for (size_t i = 0; i < p->fixed.count; i++) {
		const char *name = p->fabric->switches[i]->name;

		if (p->fixed.tables[i].size)
			continue;
		if (p->node && !closed)
			return remarks_error(
				in->remarks, in->name,
				"the file may be cut short: it does not say whether \"%s\" "
				"uses adaptive routing",
				name);
		if (!has_other_tables)
			return remarks_error(
				in->remarks, in->name,
				"the file has no table for \"%s\". Add the static tables, "
				"from ibdiagnet -r --enable_output fdbs or from dump_fts",
				name);
	}
	return 0;
}

/* Groups from another time would say nothing about these tables. */
static int check_agreement(const struct parser *p, const struct unicast *u)
{
	for (size_t i = 0; i < u->count; i++) {
		const struct unicast_table *own = &p->fixed.tables[i], *other = &u->tables[i];

		for (unsigned lid = 1; own->size && lid < other->size; lid++)
			if (other->port[lid] != NO_PORT &&
			    other->port[lid] != unicast_port(own, lid))
				return remarks_error(p->in->remarks, p->in->name,
						     "the adaptive routing table of \"%s\" does "
						     "not have the static port "
						     "that the unicast tables give for LID %u; are "
						     "the files complete, and from "
						     "the same sweep?",
						     p->fabric->switches[i]->name, lid);
	}
	return 0;
}

int adaptive_read(struct adaptive *a, struct unicast *u, const struct fabric *f, struct input *in)
{
	AUTO_FREE uint16_t *index_of = zeroed(GROUP_MAX + 1, sizeof(*index_of));
	struct parser p = { .adaptive = a, .fabric = f, .in = in, .index_of = index_of };
	int r;

	a->count = p.fixed.count = f->switch_count;
	a->tables = zeroed(a->count, sizeof(*a->tables));
	p.fixed.tables = zeroed(a->count, sizeof(*p.fixed.tables));
	in->content = ADAPTIVE_CONTENT;
	in->flaw = REMARK_ERROR;
	r = input_parse(in, parse_line, &p);
	if (r == 0)
		r = check_whole(&p, u->tables);
	if (!u->tables) {
		*u = p.fixed;
		return r;
	}
	if (r == 0)
		r = check_agreement(&p, u);
	unicast_free(&p.fixed);
	return r;
}

void adaptive_free(struct adaptive *a)
{
	for (size_t i = 0; i < a->count; i++) {
		free(a->tables[i].groups);
		free(a->tables[i].group_of);
	}
	free(a->tables);
}
