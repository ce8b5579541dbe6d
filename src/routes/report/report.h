/* The result of a check for people, for programs, and as a picture. */
#pragma once

#include <inttypes.h>

#include "routes/check.h"

#define GUID_FORMAT "0x%016" PRIx64

struct cause_text {
	const char *key, *meaning;
};

extern const struct cause_text report_causes[CAUSE_COUNT];
extern const char *const report_verdicts[];

void report_text(FILE *out, const struct check *c);
void report_json(FILE *out, const struct check *c);
void report_dot(FILE *out, const struct check *c);

void report_json_error(FILE *out, const struct remark *error);

/* The same shape, written without allocating. */
void report_json_out_of_memory(FILE *out);

/* The cable that a step of the cycle takes. */
struct crossing {
	const struct node *from, *to;
	unsigned out, in;
};

static inline struct crossing report_crossing(const struct fabric *f, const struct step *step)
{
	const struct channel *c = &f->channels[step->lane.channel];
	const struct node *from = f->switches[c->from];

	return (struct crossing){ from, f->switches[c->to_switch],
				  step->lane.channel - from->first_port, c->to_port };
}
