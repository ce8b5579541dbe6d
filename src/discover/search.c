#include "discover/search.h"

#include "discover/census.h"
#include "runtime/log.h"
#include "runtime/timer.h"

#define BACKLOG 256
/* Lazy searches may run back to back on the time that they have saved in this span. */
#define SAVINGS_USEC USEC_PER_SEC
#define COST_MIN_USEC (20 * USEC_PER_MSEC)
#define REST_MAX_USEC (2 * USEC_PER_SEC)

struct search {
	struct work listing;
	struct workers *workers;
	struct tracker *tracker;
	struct discover_hooks hooks;
	sd_event_source *timer;
	bool wanted[SEARCH_KIND_COUNT];
	uint64_t allowed_usec[SEARCH_KIND_COUNT]; /* from when one of each kind may begin */
	uint64_t started;                         /* how many have been numbered */
	struct search_result last;
	struct census previous;

	/* Of the search in progress. */
	enum {
		IDLE,
		LISTING,
		VISITING,
		WAITING
	} stage;
	enum search_kind kind;
	uint64_t began_usec;
	struct census census;
	int listing_error;
	size_t visited;
	unsigned ranks_before, undecided;
};

/* In the order in which they go when several are due. */
static const enum search_kind kinds[] = { SEARCH_KIND_PROMPT, SEARCH_KIND_LAZY,
					  SEARCH_KIND_OPENER_GLANCE, SEARCH_KIND_GLANCE };

static bool is_glance(enum search_kind kind)
{
	return kind == SEARCH_KIND_OPENER_GLANCE || kind == SEARCH_KIND_GLANCE;
}

static uint64_t due_usec(const struct search *s, enum search_kind kind)
{
	return s->wanted[kind] ? s->allowed_usec[kind] : USEC_NEVER;
}

static void set_timer(struct search *s)
{
	uint64_t next_usec = USEC_NEVER;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		next_usec = MIN(next_usec, due_usec(s, kinds[i]));
	if (s->stage == IDLE)
		timer_set(s->timer, next_usec);
}

/* Each lazy search pays for itself ten times over before the next of its kind. */
static void charge(struct search *s)
{
	uint64_t now_usec = clock_now_usec(), *allowed_usec = &s->allowed_usec[s->kind];
	uint64_t cost_usec = MAX(10 * (now_usec - s->began_usec), COST_MIN_USEC);

	if (s->kind == SEARCH_KIND_PROMPT)
		return;
	*allowed_usec = MAX(*allowed_usec + SAVINGS_USEC, s->began_usec) - SAVINGS_USEC + cost_usec;
	*allowed_usec = MIN(*allowed_usec, now_usec + REST_MAX_USEC);
}

static void count_undecided(void *data, const struct process *p)
{
	((struct search *)data)->undecided += verdict_is_undecided(p->findings.verdict);
}

static void finish(struct search *s)
{
	free(s->previous.entries);
	s->previous = s->census;
	s->stage = IDLE;
	charge(s);
	set_timer(s);
	if (is_glance(s->kind))
		return;
	tracker_foreach(s->tracker, count_undecided, s);
	s->last = (struct search_result){ s->started,
					  tracker_ranks_found(s->tracker) - s->ranks_before,
					  s->undecided };
	s->hooks.searched(s->hooks.data);
}

/* Only by running can a process open, close or map a file. */
static bool is_unchanged(const struct search *s, const struct census_entry *now)
{
	const struct census_entry *before = census_find(&s->previous, now->pid);

	return before && now->cpu_nsec && now->cpu_nsec == before->cpu_nsec;
}

static void visit(struct search *s, struct census_entry *entry)
{
	if (is_glance(s->kind) && is_unchanged(s, entry))
		return;
	if (!tracker_visit(s->tracker, entry->pid, s->began_usec)) {
		entry->cpu_nsec = 0;
		s->undecided++;
	}
}

/*
 * What was not listed has exited, or began behind the listing. And what keeps a process from being
 * protected, such as a debugger, can go away without the process running.
 */
static void visit_if_passed_over(void *data, const struct process *p)
{
	struct search *s = data;
	const struct census_entry *entry = census_find(&s->census, p->pid);

	if (!entry || (is_glance(s->kind) && verdict_is_unprotected(p->findings.verdict) &&
		       is_unchanged(s, entry)))
		tracker_visit(s->tracker, p->pid, s->began_usec);
}

static void go_on(void *data)
{
	struct search *s = data;
	const size_t count = s->census.count;
	size_t room;

	if (s->stage == VISITING) {
		/* The newest first, and from there back through the PIDs. */
		while (s->visited < count && (room = workers_backlog(s->workers)) < BACKLOG)
			for (room = BACKLOG - room; room > 0 && s->visited < count; room--)
				visit(s,
				      &s->census.entries[(s->census.newest + count - s->visited++) %
							 count]);
		if (s->visited < count) {
			/* The backlog may be other work, whose end we would not hear of. */
			timer_within(s->timer, COST_MIN_USEC);
			return;
		}
		tracker_foreach(s->tracker, visit_if_passed_over, s);
		s->stage = WAITING;
	}
	if (s->stage == WAITING && tracker_awaited(s->tracker) == 0)
		finish(s);
}

static void run_listing(struct work *work)
{
	struct search *s = (struct search *)work;

	s->listing_error = census_take(&s->census);
}

static void end_listing(struct work *work)
{
	struct search *s = (struct search *)work;

	if (s->listing_error < 0) {
		log_errno(s->listing_error,
			  "Cannot search /proc for ranks; trying again in a second");
		free(s->census.entries);
		s->stage = IDLE;
		s->started -= !is_glance(s->kind);
		s->wanted[s->kind] = true;
		s->allowed_usec[s->kind] = clock_now_usec() + USEC_PER_SEC;
		set_timer(s);
		return;
	}
	s->stage = VISITING;
	go_on(s);
}

static void begin(struct search *s)
{
	s->began_usec = clock_now_usec();
	for (size_t i = ARRAY_SIZE(kinds); i-- > 0;)
		if (due_usec(s, kinds[i]) <= s->began_usec)
			s->kind = kinds[i];
	/* It serves every wish for as much as it does. */
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		s->wanted[kinds[i]] &= is_glance(s->kind) && !is_glance(kinds[i]);
	s->started += !is_glance(s->kind);
	s->stage = LISTING;
	s->visited = s->undecided = 0;
	s->ranks_before = tracker_ranks_found(s->tracker);
	workers_submit(s->workers, &s->listing);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct search *s = data;

	if (s->stage != IDLE)
		go_on(s);
	else if (tracker_has_rules(s->tracker)) /* the first rules ask for a search again */
		begin(s);
	return 0;
}

uint64_t search_ask(struct search *s, enum search_kind kind)
{
	s->wanted[kind] = true;
	set_timer(s);
	return s->started + 1;
}

struct search_result search_last(const struct search *s)
{
	return s->last;
}

int search_new(sd_event *loop, struct workers *workers, struct tracker *tracker,
	       const struct discover_hooks *hooks, struct search **out)
{
	struct search *s = *out = malloc(sizeof(*s));

	if (!s)
		return -ENOMEM;
	*s = (struct search){ .listing = { .run = run_listing, .done = end_listing, .bulk = true },
			      .workers = workers,
			      .tracker = tracker,
			      .hooks = *hooks };
	tracker_on_progress(tracker, go_on, s);
	return timer_new(loop, &s->timer, on_timer, s);
}
