/* What puts a packet on a virtual lane: its path's SL, and each port's SL2VL table. */
#pragma once

#include "routes/formats/fabric.h"

#define SL_COUNT 16
#define VL_DROP 15
#define VL_UNKNOWN 16

/* A .psl file, or path records. */
struct path_sls {
	/*
	 * A row for each source port, with a byte for each LID that picks one of `sets`. It takes a
	 * set as .psl files cannot tell a host's ports apart; those share the row of port 0.
	 */
	uint8_t **rows; /* NULL if there is no file */
	size_t row_count;
	uint16_t sets[256]; /* a bit for each SL; the first is empty */
	unsigned set_count;
};

int path_sls_read(struct path_sls *sls, const struct fabric *f, struct input *in);
void path_sls_free(struct path_sls *sls);

/* NULL if the file has nothing on this source. */
static inline const uint8_t *path_sls_row(const struct path_sls *p, const struct endpoint *source)
{
	const uint8_t *own = p->rows[endpoint_port_id(source)];

	return own ? own : p->rows[source->node->first_port];
}

struct sl2vl_row {
	uint8_t vls[SL_COUNT / 2]; /* the even SL in the high half */
	bool given;
};

struct sl2vl_table {
	struct sl2vl_row *rows; /* [out][in]; NULL if the file has nothing on this switch */
	unsigned width;
};

/* opensm-sl2vl.dump, or a .slvl file. */
struct sl2vl {
	struct sl2vl_table *switches; /* NULL if there is no file */
	size_t switch_count;
	struct sl2vl_row *hosts; /* by port, less fabric.channel_count */
};

int sl2vl_read(struct sl2vl *v, const struct fabric *f, struct input *in);
void sl2vl_free(struct sl2vl *v);

static inline unsigned sl2vl_row_vl(const struct sl2vl_row *row, unsigned sl)
{
	return row->given ? row->vls[sl / 2] >> (sl % 2 ? 0 : 4) & 15 : VL_UNKNOWN;
}

/* The lane on which a packet leaves a switch, or VL_DROP or VL_UNKNOWN. */
static inline unsigned sl2vl_hop(const struct sl2vl *v, uint32_t sw, unsigned in, unsigned out,
				 unsigned sl)
{
	const struct sl2vl_table *table;

	if (!v->switches)
		return sl;
	table = &v->switches[sw];
	return table->rows ? sl2vl_row_vl(&table->rows[out * table->width + in], sl) : VL_UNKNOWN;
}

/* The SLs, a bit for each, that a host's own table drops. */
unsigned sl2vl_dropped_at(const struct sl2vl *v, const struct fabric *f,
			  const struct endpoint *source);

/*
 * Both of OpenSM's files head a port with 'Switch 0x<port GUID>, base LID 2, "description"'.
 * Any other line fails.
 */
int lanes_parse_header(const struct fabric *f, struct input *in, struct scan s,
		       const struct endpoint **port);
