#include <string.h>

#include "cmocka-all.h"
#include "common/text.h"

static const char *escaped(const char *bytes)
{
	static char out[256];

	return text_escape(out, sizeof(out), bytes, strlen(bytes));
}

static void printable_text_stays_as_it_is(void **state)
{
	assert_string_equal(escaped("job \"1\" ƒ2 計算"), "job \"1\" ƒ2 計算");
}

static void everything_else_is_escaped(void **state)
{
	assert_string_equal(escaped("a\nb\033[0m\\"), "a\\x0ab\\x1b[0m\\x5c");
	assert_string_equal(escaped("\xff\xc3"), "\\xff\\xc3");
	assert_string_equal(escaped("\xc2\x9b"), "\\xc2\\x9b");
	assert_string_equal(escaped("\xed\xa0\x80"), "\\xed\\xa0\\x80");
	assert_string_equal(escaped("\xe2\x80\x8f"), "\\xe2\\x80\\x8f");
}

static void short_output_ends_at_a_whole_character(void **state)
{
	char out[4];

	assert_string_equal(text_escape(out, sizeof(out), "ab計", 5), "ab");
	assert_string_equal(text_escape(out, sizeof(out), "a\n", 2), "a");
}

static void only_our_own_escapes_pass_as_escaped(void **state)
{
	assert_true(text_is_escaped("a\\x0ab 計"));
	assert_false(text_is_escaped("a\\b"));
	assert_false(text_is_escaped("a\\x0"));
	assert_false(text_is_escaped("a\nb"));
}

static void width_counts_columns(void **state)
{
	assert_int_equal(text_width("ƒ2計"), 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(printable_text_stays_as_it_is),
		cmocka_unit_test(everything_else_is_escaped),
		cmocka_unit_test(short_output_ends_at_a_whole_character),
		cmocka_unit_test(only_our_own_escapes_pass_as_escaped),
		cmocka_unit_test(width_counts_columns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
