#include <errno.h>
#include <string.h>

#include "cmocka-all.h"
#include "common/portname.h"
#include "common/util.h"

static struct portname parsed(const char *text)
{
	struct portname name;
	const char *cause;

	assert_int_equal(portname_parse(text, &name, &cause), 0);
	return name;
}

static void assert_refused(const char *text, const char *because)
{
	struct portname name;
	const char *cause;

	assert_int_equal(portname_parse(text, &name, &cause), -EINVAL);
	assert_non_null(strstr(cause, because));
}

static bool matches(const char *pattern, const char *port)
{
	struct portname a = parsed(pattern), b = parsed(port);

	return portname_matches(&a, &b);
}

static void a_port_is_a_device_with_or_without_a_number(void **state)
{
	static const char *const names[] = { "hfi1_0", "qib0:2", "ibP1s2f0:255", "rxe-eth0.7:1" };
	struct portname name = parsed("qib0:2");
	char text[PORTNAME_SIZE];

	assert_string_equal(name.device, "qib0");
	assert_int_equal(name.port, 2);
	assert_int_equal(parsed("qib0").port, 0);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		name = parsed(names[i]);
		assert_string_equal(portname_format(text, &name), names[i]);
	}
}

static void what_is_no_port_is_refused(void **state)
{
	static const char *const devices[] = {
		"", ":1", "2", "..", "qib0/1", "a b", "qib*", "\x1b"
	};
	static const char *const numbers[] = { "a:",   "a:0",  "a:256", "a:-1",        "a:+1",
					       "a: 1", "a:1x", "a:1:1", "a:4294967297" };

	for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
		assert_refused(devices[i], "not a port");
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		assert_refused(numbers[i], "1 to 255");
}

static void a_name_is_never_cut_short(void **state)
{
	char text[DEVICE_NAME_SIZE + 1] = { 0 };

	memset(text, 'x', DEVICE_NAME_SIZE - 1);
	assert_true(matches(text, text));
	text[DEVICE_NAME_SIZE - 1] = 'x';
	assert_refused(text, "63 characters");
}

static void a_device_matches_its_own_ports_only(void **state)
{
	assert_true(matches("hfi1_1", "hfi1_1:2"));
	assert_true(matches("hfi1_1:2", "hfi1_1:2"));
	assert_false(matches("hfi1_1:1", "hfi1_1:2"));
	assert_false(matches("hfi1_1", "hfi1_10:1"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_port_is_a_device_with_or_without_a_number),
		cmocka_unit_test(what_is_no_port_is_refused),
		cmocka_unit_test(a_name_is_never_cut_short),
		cmocka_unit_test(a_device_matches_its_own_ports_only),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
