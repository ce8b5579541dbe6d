#include <errno.h>
#include <string.h>

#include "cmocka-all.h"
#include "common/timespan.h"

static uint64_t parsed(const char *text)
{
	const char *cause;
	uint64_t usec = 1;

	assert_int_equal(timespan_parse(text, &usec, &cause), 0);
	return usec;
}

static void assert_refused(const char *text, const char *because)
{
	const char *cause;
	uint64_t usec;

	assert_int_equal(timespan_parse(text, &usec, &cause), -EINVAL);
	assert_non_null(strstr(cause, because));
}

static void spans_read_as_people_write_them(void **state)
{
	assert_int_equal(parsed("13s"), 13000000);
	assert_int_equal(parsed(" 13 Seconds "), 13000000);
	assert_int_equal(parsed("1.5s"), 1500000);
	assert_int_equal(parsed(".25h"), 900000000);
	assert_int_equal(parsed("1min 30s"), 90000000);
	assert_int_equal(parsed("1m30s"), 90000000);
	assert_int_equal(parsed("0"), 0);
	assert_int_equal(parsed("Never"), USEC_NEVER);
}

static void ambiguous_spans_are_refused_with_the_cause(void **state)
{
	assert_refused("13", "unit");
	assert_refused("1min 30", "unit");
	assert_refused("1,5s", "comma");
	assert_refused("-1s", "negative");
	assert_refused("", "not a time span");
	assert_refused("3 fortnights", "unknown unit");
	assert_refused("99999999999999999999999s", "ten years");
	assert_refused("0.5us", "decimal");
}

static void printed_spans_read_back(void **state)
{
	char text[TIMESPAN_SIZE];

	assert_string_equal(timespan_format(text, 90250000), "1min 30s 250ms");
	assert_string_equal(timespan_format(text, 0), "0s");
	for (uint64_t usec = 1; usec < 3000 * USEC_PER_DAY; usec = usec * 3 + 1)
		assert_int_equal(parsed(timespan_format(text, usec)), usec);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spans_read_as_people_write_them),
		cmocka_unit_test(ambiguous_spans_are_refused_with_the_cause),
		cmocka_unit_test(printed_spans_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
