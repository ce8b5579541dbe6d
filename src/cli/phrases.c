#include "cli/phrases.h"

#include <string.h>

char *phrases_roughly(char out[static TIMESPAN_SIZE], double seconds)
{
	uint64_t usec = (uint64_t)(seconds * USEC_PER_SEC);
	uint64_t unit = usec >= USEC_PER_DAY    ? USEC_PER_HOUR
			: usec >= USEC_PER_HOUR ? USEC_PER_MIN
			: usec >= USEC_PER_SEC  ? USEC_PER_SEC
						: USEC_PER_MSEC;

	return timespan_format(out, (usec + unit / 2) / unit * unit);
}

void phrases_add_state(struct table *t, const json_t *subject, const char *prefix)
{
	const char *state = json_text(subject, "state"), *cause = json_text(subject, "cause");

	if (cause[0])
		table_add(t, YELLOW, "%s%s (%s)", prefix, state, cause);
	else
		table_add(t, GREEN, "%s%s", prefix, state);
}

void phrases_add_next(struct table *t, const json_t *subject)
{
	static const struct {
		const char *action, *words;
	} phrases[] = {
		{ "release", "resume on Active, or at the latest" },
		{ "hold-ends", "hold ends" },
		{ "drill-ends", "drill ends" },
		{ "grace-ends", "wake_grace ends" },
	};
	const json_t *next = json_object_get(subject, "next");
	const char *action = json_text(next, "action"), *words = action;
	bool link = strcmp(json_text(subject, "cause"), "link") == 0;
	bool stopped = strcmp(json_text(subject, "state"), "stopped") == 0;
	char span[TIMESPAN_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(phrases); i++)
		if (strcmp(action, phrases[i].action) == 0)
			words = phrases[i].words;
	if (strcmp(action, "release") == 0 && !stopped)
		words = "no more stops; left alone";
	if (action[0])
		table_add(t, PLAIN, "%s in %s%s", words,
			  phrases_roughly(span, json_seconds(next, "seconds")),
			  link && strcmp(action, "resume") == 0 ? ", or on Active" : "");
	else if (strcmp(json_text(subject, "state"), "theirs") == 0)
		table_add(t, PLAIN, "whoever stopped it resumes it");
	else
		table_add(t, PLAIN, "%s",
			  !link     ? ""
			  : stopped ? "resume on Active"
				    : "left alone until Active");
}
