/*
 * What a capture holds besides data: the tools' own messages, and stray lines such as prompts and
 * banners. All of it is counted in the remarks.
 *
 * A stray line can say anything, so it is told from damaged data in two ways. It has none of the
 * marks of the format, and it stands where a terminal could have put it. The second is known only
 * from what follows, so a reader calls noise_forbid() or noise_allow() at its next line of data.
 */
#pragma once

#include "routes/formats/input.h"

/* Pieces of text that only a format's data has. Each list ends with NULL. */
struct marks {
	const char *const *starts, *const *anywhere;
};

/* Returns INPUT_NOISE if the line is a tool's message, 0 if it holds none, or -EINVAL. */
int noise_message(struct input *in, struct scan s);

#define NOISE_REJOINED_SIZE (2 * INPUT_LINE_MAX)

/*
 * With 2>&1 into a file, a warning lands wherever the tool's buffer was last written out, and the
 * line goes on after it. If the line has such a warning, this remarks on it, reads on to the rest,
 * and points s at the whole line in the buffer. Returns 0 or -EINVAL.
 */
int noise_rejoin(struct input *in, struct scan *s, char buffer[static NOISE_REJOINED_SIZE]);

/* For a line of no known form. Returns INPUT_NOISE or -EINVAL. */
int noise_line(struct input *in, struct scan s, const struct marks *marks);

/* Rejects the first stray line since the last data, if there is one. */
int noise_forbid(struct input *in);

static inline void noise_allow(struct input *in)
{
	in->stray_line = 0;
}
