/* The credit's arithmetic, its record in a comment, and nodes that race for it, on a fake clock. */
#include <string.h>

#include "cmocka-all.h"
#include "common/util.h"
#include "slurm/plan.h"

#define T0 1800000000LL
#define OURS "\"psm-quiesce\":{\"paused_seconds\":0,\"credit_minutes\":2}"

static void assert_written(const char *comment, const char *expected)
{
	AUTO_FREE char *once =
		account_write(&(struct account){ .credit_minutes = 2 }, NULL, comment);
	AUTO_FREE char *twice = NULL;
	struct account a;

	if (!expected) {
		assert_null(once);
		return;
	}
	assert_string_equal(once, expected);
	account_read(&a, once, 0, NULL);
	twice = account_write(&a, NULL, once);
	assert_string_equal(twice, expected);
}

static void a_sites_comment_keeps_every_byte(void **state)
{
	assert_written("", "{" OURS "}");
	assert_written("two\nlines \xff ", "two\nlines \xff  {" OURS "}");
	assert_written("42", "42 {" OURS "}");
	assert_written("{not json}", "{not json} {" OURS "}");
	assert_written("\"psm-quiesce\": is on", "\"psm-quiesce\": is on {" OURS "}");
}

static void json_stays_json(void **state)
{
	assert_written("{ }\n", "{ " OURS "}\n");
	assert_written("{\"a\": 1.10, \"b\": {\"c\": \"}\"} }",
		       "{\"a\": 1.10, \"b\": {\"c\": \"}\"} ," OURS "}");
	assert_written("{\"n\":123456789012345678901234567890}",
		       "{\"n\":123456789012345678901234567890," OURS "}");
	assert_written("{\"note\":\"\\\"psm-quiesce\\\":{}\"}",
		       "{\"note\":\"\\\"psm-quiesce\\\":{}\"," OURS "}");
	assert_written("[1, [2]]\n", "[1, [2],{" OURS "}]\n");
	assert_written("[ ]", "[ {" OURS "}]");
	assert_written("{\"psm-quiesce\": \"the site's\"}", NULL);
}

static void an_account_that_the_site_has_reformatted_is_still_ours(void **state)
{
	assert_written("{\n \"psm-quiesce\": {\n  \"credit_minutes\": 1,\n  \"paused_seconds\": "
		       "9\n },\n \"z\": 1\n}",
		       "{\n " OURS ",\n \"z\": 1\n}");
}

static void a_requeue_keeps_the_credit_and_forgets_the_pauses(void **state)
{
	const char *comment = "{\"psm-quiesce\":{\"paused_seconds\":90,\"credit_minutes\":3,"
			      "\"spans\":[[10,100]],\"nodes\":[\"n1\"],\"steps\":{\"0\":5}}}";
	AUTO_JSON json_t *steps = NULL;
	struct account a;

	account_read(&a, comment, 1, &steps);
	assert_int_equal(a.credit_minutes, 3);
	assert_int_equal(account_paused_seconds(&a) + a.node_count + json_object_size(steps), 0);
}

static void absurd_numbers_count_as_none(void **state)
{
	struct account a;

	account_read(&a,
		     "\"psm-quiesce\":{\"paused_seconds\":1e300,\"credit_minutes\":-5,"
		     "\"spans\":[[9,1],7,[1,9223372036854775807]],\"nodes\":[1]}",
		     0, NULL);
	assert_int_equal(account_paused_seconds(&a) + a.credit_minutes + a.node_count, 0);
}

static void store(struct account *a)
{
	AUTO_FREE char *comment = account_write(a, NULL, "");

	account_read(a, comment, 0, NULL);
}

/* In any order and however often, no second is booked twice; of few pauses, none is missed. */
static void time_is_booked_once(void **state)
{
	for (unsigned seed = 0; seed < 2000; seed++) {
		bool lost[1000] = { 0 };
		struct account a = { 0 };
		long long total = 0;
		unsigned draw = seed, count = 1 + seed % 20;

		for (unsigned i = 0; i < count; i++) {
			long long from = rand_r(&draw) % 900, until = from + rand_r(&draw) % 60;

			for (long long t = from; t < until; t++) {
				total += !lost[t];
				lost[t] = true;
			}
			for (int again = 0; again < 2; again++) {
				account_add(&a, (struct span){ T0 + from, T0 + until });
				store(&a);
			}
		}
		assert_in_range(account_paused_seconds(&a), count <= ACCOUNT_SPANS_MAX ? total : 0,
				total);
	}
}

static void read_loss(struct loss *l, json_t **kept, const char *text, long long run_start)
{
	json_decref(*kept);
	*kept = json_loads(text, 0, NULL);
	assert_non_null(*kept);
	loss_read(l, *kept, run_start, 1000);
}

static void only_real_losses_of_this_run_count(void **state)
{
	AUTO_JSON json_t *kept = NULL;
	struct loss l;

	read_loss(&l, &kept, "[{\"cause\":\"link\",\"start\":900,\"observed\":true}]", 0);
	assert_false(l.lasting || l.span_count);
	read_loss(&l, &kept, "[{\"cause\":\"link\",\"start\":900}]", 950);
	assert_false(l.lasting || l.span_count || l.unattended_since);
	read_loss(&l, &kept, "[{\"cause\":\"link\",\"start\":900.4,\"end\":900.6}]", 0);
	assert_int_equal(l.span_count, 0);
	read_loss(&l, &kept, "[{\"cause\":\"link\",\"start\":948}]", 950);
	assert_int_equal(l.spans[0].until - l.spans[0].from, 50);
}

static void nobody_gives_up_while_an_operator_is_at_work(void **state)
{
	AUTO_JSON json_t *kept = NULL;
	struct loss l;

	read_loss(&l, &kept, "[{\"cause\":\"drill\",\"start\":900}]", 0);
	assert_int_equal(l.unattended_since, 0);
	read_loss(&l, &kept,
		  "[{\"cause\":\"link\",\"start\":900},{\"cause\":\"hold\",\"start\":950}]", 0);
	assert_int_equal(l.unattended_since, 0);
	read_loss(&l, &kept,
		  "[{\"cause\":\"hold\",\"start\":800,\"end\":990},{\"cause\":\"link\",\"start\":"
		  "900}]",
		  0);
	assert_int_equal(l.unattended_since, 990);
}

/* A node, as watch.c paces it. A write lands a tick after the look that it came from. */
struct racer {
	char name[16];
	long long down, up, look_at, told_until; /* in ticks of a tenth of a second */
	struct account writing;
	bool is_writing, has_seen_end;
};

struct race {
	struct account stored;
	unsigned draw, looks, writes, lines;
	long long spread;
};

static void look(struct race *r, struct racer *n, long long tick)
{
	struct loss loss = { .spans = { { T0 + n->down / 10, T0 + MIN(tick, n->up) / 10 } },
			     .span_count = 1,
			     .lasting = tick < n->up };
	struct plan p;

	plan_make(&p, &r->stored,
		  &(struct plan_input){ &loss, n->name, T0 + tick / 10, 0, 60, true, n->told_until,
					false });
	r->looks++;
	r->lines += p.tell;
	n->told_until = p.tell ? p.account.told_until : n->told_until;
	n->is_writing = p.write || p.due_minutes > r->stored.credit_minutes;
	n->writing = p.account;
	n->writing.credit_minutes = MAX(p.due_minutes, r->stored.credit_minutes);
	n->look_at = n->is_writing ? tick + 11
		     : p.look_in_seconds == PLAN_NEVER
			     ? PLAN_NEVER
			     : tick + p.look_in_seconds * 10 + rand_r(&r->draw) % r->spread;
}

/* Links drop within a few seconds of each other, and return from 300 to 320 s later. */
static void run_race(struct race *r, size_t count)
{
	AUTO_FREE struct racer *nodes = calloc(count, sizeof(*nodes));
	long long first = 100, last = 0;

	r->spread = (long long)MIN(count / 5 + 1, 200);
	for (size_t i = 0; i < count; i++) {
		snprintf(nodes[i].name, sizeof(nodes[i].name), "n%u", (unsigned)i);
		nodes[i].down = rand_r(&r->draw) % 50;
		nodes[i].up = 3000 + rand_r(&r->draw) % 200;
		nodes[i].look_at = nodes[i].down + 10 + rand_r(&r->draw) % 100;
		first = MIN(first, nodes[i].down);
		last = MAX(last, nodes[i].up);
	}
	for (long long tick = 0; tick < 8000; tick++) {
		for (struct racer *n = nodes; n < nodes + count; n++) {
			if (n->is_writing) {
				r->stored = n->writing;
				r->writes++;
			}
			n->is_writing = false;
		}
		for (struct racer *n = nodes; n < nodes + count; n++) {
			if (tick == n->up)
				n->look_at =
					MIN(n->look_at, tick + 11 + rand_r(&r->draw) % r->spread);
			if (tick == n->look_at)
				look(r, n, tick);
		}
		/* From the first looks on, the job is never short of time. */
		if (tick > 200 && tick < last)
			assert_true(r->stored.credit_minutes * 600 >= tick - first + 300);
	}
	assert_in_range(account_paused_seconds(&r->stored), (last - first) / 10 - 5,
			(last - first) / 10 + 1);
	assert_in_range(r->stored.credit_minutes, 6, 7);
	assert_int_equal(r->stored.node_count, 0);
	for (struct racer *n = nodes; n < nodes + count; n++)
		assert_int_equal(n->look_at, PLAN_NEVER);
}

static void racing_nodes_credit_once_and_tell_once(void **state)
{
	for (unsigned seed = 0; seed < 300; seed++) {
		struct race r = { .draw = seed };

		run_race(&r, 1 + seed % 30);
		assert_int_equal(r.lines, 1);
	}
}

static void requests_grow_with_the_nodes_and_not_their_square(void **state)
{
	for (size_t count = 250; count <= 2000; count *= 2) {
		struct race r = { .draw = (unsigned)count };

		run_race(&r, count);
		assert_int_equal(r.lines, 1);
		assert_in_range(r.looks, count, 9 * count);
		assert_in_range(r.writes, 1, count / 2);
	}
}

static void a_node_that_has_gone_does_not_keep_the_line_back(void **state)
{
	struct loss loss = { .spans = { { T0, T0 + 30 } }, .span_count = 1 };
	struct plan_input in = { &loss, "n1", T0 + 31, 0, 60, true, 0, false };
	struct account a = { 0 };
	struct plan p;

	account_add(&a, loss.spans[0]);
	account_list(&a, "gone");
	plan_make(&p, &a, &in);
	assert_false(p.write || p.tell);
	in.now += p.look_in_seconds;
	plan_make(&p, &a, &in);
	a = p.account;
	plan_make(&p, &a, &in);
	assert_true(p.tell);
}

static void the_line_waits_while_the_job_is_suspended(void **state)
{
	struct loss loss = { .spans = { { T0, T0 + 30 } }, .span_count = 1 };
	struct plan_input in = { &loss, "n1", T0 + 31, 0, 60, true, 0, true };
	struct account a = { 0 };
	struct plan p;

	account_add(&a, loss.spans[0]);
	account_list(&a, "n1");
	plan_make(&p, &a, &in);
	assert_true(p.write && !p.tell);
	a = p.account;
	plan_make(&p, &a, &in);
	assert_true(!p.write && !p.tell && p.look_in_seconds > 0);
	in.is_suspended = false;
	plan_make(&p, &a, &in);
	a = p.account;
	plan_make(&p, &a, &in);
	assert_true(p.tell);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sites_comment_keeps_every_byte),
		cmocka_unit_test(json_stays_json),
		cmocka_unit_test(an_account_that_the_site_has_reformatted_is_still_ours),
		cmocka_unit_test(a_requeue_keeps_the_credit_and_forgets_the_pauses),
		cmocka_unit_test(absurd_numbers_count_as_none),
		cmocka_unit_test(time_is_booked_once),
		cmocka_unit_test(only_real_losses_of_this_run_count),
		cmocka_unit_test(nobody_gives_up_while_an_operator_is_at_work),
		cmocka_unit_test(racing_nodes_credit_once_and_tell_once),
		cmocka_unit_test(requests_grow_with_the_nodes_and_not_their_square),
		cmocka_unit_test(a_node_that_has_gone_does_not_keep_the_line_back),
		cmocka_unit_test(the_line_waits_while_the_job_is_suspended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
