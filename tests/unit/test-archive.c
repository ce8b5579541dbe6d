/* Each test has a small archive of its own, in a real directory. */
#include <fcntl.h>
#include <ftw.h>
#include <string.h>

#include "cmocka-all.h"
#include "common/file.h"
#include "common/util.h"
#include "records/archive.h"

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_directory, remove_directory)
#define LINE(start, more) "{\"format\":1,\"start\":\"" start "\"" more ",\"jobs\":[]}\n"

static char path[32];
static const struct archive archive = { path, 16384 };

static int make_directory(void **state)
{
	COPY_STRING(path, "/tmp/test-archive-XXXXXX");
	return !mkdtemp(path) || chdir(path) < 0;
}

static int remove_entry(const char *name, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(name);
}

static int remove_directory(void **state)
{
	return chdir("/") < 0 || nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS) < 0;
}

static void the_oldest_outages_make_room(void **state)
{
	AUTO_FREE char *older = NULL;
	AUTO_FREE char *newer = NULL;
	char line[256];
	ssize_t bytes;
	int next = 0;

	for (int i = 0; i < 200; i++) {
		snprintf(line, sizeof(line), LINE("%0150d", ""), i);
		assert_int_equal(archive_append(&archive, line), 0);
	}
	bytes = file_read_all(AT_FDCWD, OUTAGES_OLDER "/" OUTAGES_ALL, &older);
	assert_in_range(bytes, 4096, archive.directory_bytes / 2 + 256);
	assert_in_range(file_read_all(AT_FDCWD, OUTAGES_NEWER "/" OUTAGES_ALL, &newer), 1,
			archive.directory_bytes / 2 + 256);

	/* What is left runs without a gap up to the last. */
	for (int i = 0; i < 2; i++)
		for (const char *p = i ? newer : older; *p;) {
			AUTO_JSON json_t *outage = outage_next(&p, p + strlen(p));
			int number = (int)strtol(json_text(outage, "start"), NULL, 10);

			assert_int_equal(number, next ?: number);
			next = number + 1;
		}
	assert_int_equal(next, 200);
}

static void only_what_no_daemon_knows_of_is_abandoned(void **state)
{
	AUTO_FREE char *text = NULL;

	assert_int_equal(archive_set_ongoing(
				 &archive, LINE("a", ",\"boot\":\"x\"") LINE("b", ",\"boot\":\"x\"")
						   LINE("c", ",\"boot\":\"x\"")
							   LINE("d", ",\"end\":\"over\"")),
			 0);
	assert_int_equal(archive_close_abandoned(&archive, LINE("a", ""), LINE("b", "")), 0);
	file_read_all(AT_FDCWD, OUTAGES_NEWER "/" OUTAGES_ALL, &text);
	assert_string_equal(text,
			    "{\"format\":1,\"start\":\"c\",\"jobs\":[],\"end\":\"reboot\"}\n" LINE(
				    "d", ",\"end\":\"over\""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_oldest_outages_make_room),
		TEST(only_what_no_daemon_knows_of_is_abandoned),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
