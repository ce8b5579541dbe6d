#include "cmocka-all.h"
#include "control/shares.h"

static void a_user_waits_nine_times_what_they_used_and_nobody_else_does(void **state)
{
	struct shares s = { 0 };

	shares_charge(&s, 1000, 100, 5000);
	shares_charge(&s, 1000, 100, 5000);
	assert_int_equal(shares_due_usec(&s, 1000), 6800);
	assert_int_equal(shares_due_usec(&s, 1001), 0);
}

static void busy_users_divide_the_tenth_between_them(void **state)
{
	struct shares s = { 0 };

	shares_charge(&s, 1000, 100, 5000);
	shares_charge(&s, 1001, 100, 5000);
	assert_int_equal(shares_due_usec(&s, 1001), 6800);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_user_waits_nine_times_what_they_used_and_nobody_else_does),
		cmocka_unit_test(busy_users_divide_the_tenth_between_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
