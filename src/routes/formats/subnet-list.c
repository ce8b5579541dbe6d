/* OpenSM's and ibdiagnet's subnet list: "{ END } { END } PHY=4x LOG=ACT SPD=10". */
#include "routes/formats/topology-lines.h"

/* Twice what a node can hold, and less than the fields of an end, so no cable can hide in one. */
#define DESCRIPTION_MAX 128
#define NODE_DESCRIPTION_SIZE 64

enum outcome {
	PARSED,
	MALFORMED,
	IN_DESCRIPTION, /* the line stops where a description could go on */
};

static bool scan_kind(struct scan *s, enum node_kind *kind)
{
	*kind = scan_text(s, "SW") ? NODE_SWITCH : NODE_HOST;
	if (*kind == NODE_HOST && !scan_text(s, "CA") && !scan_text(s, "Rt") &&
	    !scan_text(s, "RT") && !scan_text(s, "**"))
		return false;
	scan_text(s, "-SM");
	return true;
}

static inline bool scan_field(struct scan *s, const char *name, uint64_t *value)
{
	return scan_text(s, name) && scan_hex(s, value);
}

/* A description is not escaped: it ends at the first brace that all the right things follow. */
static enum outcome scan_description(struct scan *s, struct cable_end *end, const char *follower)
{
	for (const char *p = s->at; p < s->end && p - s->at <= DESCRIPTION_MAX; p++) {
		struct scan rest = { p, s->end };

		if (scan_text(&rest, "}") && scan_field(&rest, "LID:", &end->lid) &&
		    scan_field(&rest, "PN:", &end->port) && scan_text(&rest, "}") &&
		    scan_starts(&rest, follower)) {
			end->description = (struct scan){ s->at, p };
			*s = rest;
			return PARSED;
		}
	}
	return s->end - s->at < NODE_DESCRIPTION_SIZE ? IN_DESCRIPTION : MALFORMED;
}

static enum outcome scan_end(struct scan *s, struct cable_end *end, const char *follower)
{
	uint64_t unused;

	*end = (struct cable_end){ .has_lid = true };
	if (!scan_text(s, "{") || !scan_kind(s, &end->kind) ||
	    !scan_field(s, "Ports:", &end->ports) || !scan_field(s, "SystemGUID:", &unused) ||
	    !scan_field(s, "NodeGUID:", &end->node_guid) ||
	    !scan_field(s, "PortGUID:", &end->port_guid) || !scan_field(s, "VenID:", &unused) ||
	    !scan_field(s, "DevID:", &end->device) || !scan_field(s, "Rev:", &unused) ||
	    !scan_starts(s, "{"))
		return MALFORMED;
	/* OpenSM shifts the ID at one end of each line: C738 and C7380000 are the same. */
	if (end->device > UINT16_MAX)
		end->device >>= 16;
	s->at++;
	return scan_description(s, end, follower);
}

static enum outcome scan_ends_of_cable(struct scan *s, struct cable_end ends[2])
{
	enum outcome outcome;

	scan_blanks(s);
	outcome = scan_end(s, &ends[0], "{");
	return outcome == PARSED ? scan_end(s, &ends[1], "PHY=") : outcome;
}

static int add_cable(struct topology_parser *t, struct scan s, const struct cable_end ends[2])
{
	bool down;

	if (!scan_word(&s) || !scan_text(&s, "LOG="))
		return input_reject(t->in);
	down = scan_text(&s, "DWN");
	if (down)
		input_remark(t->in, REMARK_NOTE, "a link is down, and is left out");
	else if (scan_text(&s, "INI") || scan_text(&s, "ARM"))
		input_remark(t->in, REMARK_NOTE,
			     "a link is not yet active, and is checked as if it were");
	else if (!scan_text(&s, "ACT"))
		return input_fail(t->in, "the link's state is none of ACT, ARM, INI and DWN");
	if (scan_find(&s, "{"))
		return input_fail(t->in, "two cables are on one line");
	return fabric_add_cable(t->fabric, t->in, ends, down);
}

/* Old ibdiagnet lets the newlines of a description through, so one cable may take several lines. */
static int parse_continued(struct topology_parser *t)
{
	struct input *in = t->in;
	unsigned long first = in->number;
	char joined[2 * INPUT_LINE_MAX];
	struct cable_end ends[2];
	size_t length = 0;

	for (;;) {
		size_t n = in->line.end - in->line.at;
		struct scan s = { joined, joined + length + n };
		enum outcome outcome;
		int r;

		if (length + n >= sizeof(joined))
			break;
		memcpy(joined + length, in->line.at, n);
		outcome = scan_ends_of_cable(&s, ends);
		if (outcome == PARSED)
			return add_cable(t, s, ends);
		if (outcome == MALFORMED)
			break;
		length += n;
		joined[length++] = '\n';
		r = input_next(in);
		if (r < 0)
			return r;
		if (r == 0)
			break;
	}
	in->number = first;
	return input_fail(in, "a node description is not followed by its LID and port");
}

int subnet_list_line(struct topology_parser *t, struct scan s)
{
	struct cable_end ends[2];
	enum outcome outcome = scan_ends_of_cable(&s, ends);

	if (outcome == IN_DESCRIPTION)
		return parse_continued(t);
	return outcome == PARSED ? add_cable(t, s, ends) : input_reject(t->in);
}
