#include <inttypes.h>

#include "routes/formats/alloc.h"
#include "routes/formats/lanes.h"

#define GUID_TEXT_LENGTH (sizeof("0x0002c90300100000 ") - 1)

struct parser {
	struct path_sls *sls;
	const struct fabric *fabric;
	struct input *in;
	uint8_t *record_row; /* from the last header */
	bool bare;           /* the last record had nothing after its SL */
	uint8_t *node_row;   /* from the last line of a .psl file */
	uint64_t node_guid;
	char node_text[GUID_TEXT_LENGTH]; /* spares converting the same GUID on line after line */
	uint8_t single[SL_COUNT];         /* the set of just this SL, once there is one */
};

static uint8_t *row_of(struct parser *p, uint32_t port_id)
{
	if (!p->sls->rows[port_id])
		p->sls->rows[port_id] = zeroed(p->fabric->lid_limit, 1);
	return p->sls->rows[port_id];
}

static int widen(struct parser *p, uint8_t *slot, unsigned sl)
{
	struct path_sls *sls = p->sls;
	unsigned wanted = sls->sets[*slot] | 1U << sl, i = 1;

	while (i < sls->set_count && sls->sets[i] != wanted)
		i++;
	if (i == ARRAY_SIZE(sls->sets))
		return input_fail(p->in, "too many paths have several SLs; use path records, which "
					 "tell a host's ports apart");
	if (i == sls->set_count)
		sls->sets[sls->set_count++] = wanted;
	if (!*slot)
		p->single[sl] = i;
	else if (*slot != i)
		input_remark(p->in, REMARK_NOTE,
			     "a path has several SLs, as when a .psl file lists both ports of a "
			     "host. All are checked from each port, which can show a loop that is "
			     "not real; path records tell the ports apart");
	*slot = i;
	return 0;
}

static inline int store(struct parser *p, uint8_t *row, uint64_t lid, uint64_t sl)
{
	if (lid > LID_MAX)
		return fabric_fail_lid(p->in, lid);
	if (sl >= SL_COUNT)
		return input_fail(p->in, "SL %" PRIu64 " is past InfiniBand's limit of %d", sl,
				  SL_COUNT - 1);
	if (lid >= p->fabric->lid_limit)
		input_remark(p->in, REMARK_NOTE, "no port in the topology owns LID %" PRIu64, lid);
	else if (row[lid] || !p->single[sl])
		return widen(p, &row[lid], sl);
	else
		row[lid] = p->single[sl];
	return 0;
}

/* Whether a record that lacks its newline is whole all the same, given what follows its SL. */
static bool is_whole(const struct parser *p, struct scan rest)
{
	if (scan_done(&rest))
		return p->bare;
	return scan_text(&rest, ":") && scan_past(&rest, ":") && !scan_done(&rest);
}

/* "0x0002 : 0  : 3   : 3", of which the MTU and the rate may be missing. */
static int parse_record(struct parser *p, uint64_t lid, struct scan s)
{
	uint64_t sl;

	if (!p->record_row)
		return input_fail(p->in, "a path record comes before its port's header");
	if (scan_text(&s, "UNREACHABLE") && scan_done(&s))
		return 0;
	if (!scan_decimal(&s, &sl) || !(scan_done(&s) || scan_starts(&s, ":")))
		return input_reject(p->in);
	if (p->in->unterminated && !is_whole(p, s))
		return input_reject(p->in);
	p->bare = scan_done(&s);
	return store(p, p->record_row, lid, sl);
}

static uint8_t *row_of_node(struct parser *p, uint64_t guid)
{
	const struct node *node = fabric_node(p->fabric, guid);
	const struct endpoint *port = node ? NULL : fabric_port(p->fabric, guid);

	if (node || port)
		return row_of(p, node ? node->first_port : endpoint_port_id(port));
	if (p->fabric->lacks_node_guids)
		input_fail(
			p->in,
			"node 0x%016" PRIx64
			" is unknown, as ibnetdiscover -p gives no node GUIDs; run it without -p",
			guid);
	else
		fabric_remark_unknown(p->in, REMARK_ERROR, "node", guid);
	return NULL;
}

/* What follows the GUID in "0x<source node GUID> DLID SL". */
static inline int parse_path(struct parser *p, struct scan s)
{
	uint64_t lid, sl;

	if (!scan_decimal(&s, &lid) || !scan_decimal(&s, &sl) || !scan_done(&s))
		return input_reject(p->in);
	return store(p, p->node_row, lid, sl);
}

static inline int parse_line(void *state, struct scan s)
{
	struct parser *p = state;
	const struct endpoint *port = NULL;
	const char *start = s.at;
	uint64_t n;

	if (p->node_row && p->node_text[0] && (size_t)(s.end - s.at) > GUID_TEXT_LENGTH &&
	    !memcmp(s.at, p->node_text, GUID_TEXT_LENGTH)) {
		scan_skip(&s, GUID_TEXT_LENGTH);
		return parse_path(p, s);
	}
	if (!scan_0x(&s, &n)) {
		if (lanes_parse_header(p->fabric, p->in, s, &port) < 0)
			return -EINVAL;
		p->record_row = row_of(p, endpoint_port_id(port));
		return 0;
	}
	if (scan_text(&s, ":"))
		return parse_record(p, n, s);
	if (!p->node_row || p->node_guid != n) {
		p->node_row = row_of_node(p, n);
		p->node_guid = n;
		if (!p->node_row)
			return -EINVAL;
	}
	p->node_text[0] = '\0';
	if (s.at - start == GUID_TEXT_LENGTH)
		memcpy(p->node_text, start, GUID_TEXT_LENGTH);
	return parse_path(p, s);
}

int path_sls_read(struct path_sls *sls, const struct fabric *f, struct input *in)
{
	struct parser p = { .sls = sls, .fabric = f, .in = in };

	sls->row_count = f->port_count;
	sls->rows = zeroed(sls->row_count, sizeof(uint8_t *));
	sls->set_count = 1;
	return input_parse(in, parse_line, &p);
}

void path_sls_free(struct path_sls *sls)
{
	for (size_t i = 0; i < sls->row_count; i++)
		free(sls->rows[i]);
	free(sls->rows);
}
