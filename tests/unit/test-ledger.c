/* Each format is spelt out here without the structures. Never edit one: add the next beside it. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "cmocka-all.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/port.h"
#include "common/util.h"
#include "ranks/ranks.h"

#define FORMAT_1_SIZE 1221704
#define FORMAT_2_SIZE 2327984

static unsigned char bytes[FORMAT_2_SIZE];
static char path[] = "/tmp/psm-quiesce-ledger.XXXXXX";
static struct ledger ledger;

/* In the machine's own byte order, since a ledger never leaves its boot. */
#define PUT(bits, offset, value) memcpy(bytes + (offset), &(uint##bits##_t){ value }, (bits) / 8)
#define PUT_TEXT(offset, text) memcpy(bytes + (offset), text, sizeof(text) - 1)

static int spell_format_1(void **state)
{
	memset(bytes, 0, sizeof(bytes));
	PUT_TEXT(0, "psm-quiesce\n");
	PUT(32, 12, 1);
	file_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", (char *)bytes + 16, 40);
	bytes[52] = 0;
	PUT(32, 56, 16384); /* rank_end */
	PUT(16, 60, 2);     /* mode */
	PUT(16, 62, 0);     /* in_doubt */
	PUT(64, 64, 101);   /* the node's hold */

	/* 64 ports of 112 bytes from 72: the first, and the last. */
	PUT_TEXT(72, "hfi1_0");
	PUT(64, 136, 201); /* inode */
	PUT(64, 144, 202); /* number */
	PUT(64, 152, 203); /* active */
	PUT(64, 160, 204); /* changed */
	PUT(64, 168, 205); /* outage */
	PUT(32, 176, 206); /* LID */
	PUT(32, 180, 4);   /* state */
	PUT_TEXT(7128, "qib9");

	/* 256 holds of 136 bytes from 7240. */
	PUT(64, 7240, 301);
	PUT_TEXT(7248, "1234");
	PUT_TEXT(41928, "5678");

	/* 16384 ranks of 72 bytes from 42056. */
	PUT(32, 42056, 401); /* PID */
	PUT(32, 42060, 1);   /* held */
	PUT(64, 42064, 402); /* start time */
	PUT(64, 42072, 403); /* outage */
	PUT(64, 42080, 404); /* clear */
	PUT(64, 42088, 405); /* since */
	PUT(64, 42096, 406); /* renewed */
	PUT(64, 42104, 407); /* spent */
	PUT(8, 42112, 2);    /* phase */
	PUT(8, 42113, 1);    /* fresh_used */
	PUT(8, 42114, 3);    /* drill: any but 0 is true */
	PUT(64, 42120, 408); /* woken */
	PUT(32, 1221632, 409);
	return 0;
}

static int close_ledger(void **state)
{
	ledger_close(&ledger);
	unlink(path);
	return 0;
}

static void save(size_t size)
{
	AUTO_CLOSE int fd = -1;

	memset(path + strlen(path) - 6, 'X', 6);
	fd = mkstemp(path);
	assert_int_equal(write(fd, bytes, size), size);
}

static const struct ledger_file *open_as(size_t size, enum ledger_condition expected)
{
	save(size);
	assert_int_equal(ledger_open(&ledger, path), 0);
	assert_int_equal(ledger.found, expected);
	return ledger.file;
}

static void format_1_opens_whole(void **state)
{
	const struct ledger_file *f = open_as(FORMAT_1_SIZE, LEDGER_SOUND);
	const struct port_memory *port = &f->ports[0].memory;
	const struct ledger_rank *rank = &f->ranks[0];
	const struct cycle *c = &rank->memory.cycle;

	assert_true(f->rank_end == 16384 && f->mode == LEDGER_MODE_OBSERVE && !f->in_doubt);
	assert_int_equal(f->holds[LEDGER_NODE_HOLD].until_usec, 101);
	assert_string_equal(f->ports[0].device, "hfi1_0");
	assert_true(f->ports[0].inode == 201 && f->ports[0].number == 202);
	assert_true(port->active_usec == 203 && port->changed_usec == 204);
	assert_true(port->outage_usec == 205 && port->lid == 206 && port->state == PORT_ACTIVE);
	assert_string_equal(f->ports[63].device, "qib9");
	assert_int_equal(f->holds[0].until_usec, 301);
	assert_string_equal(f->holds[0].job, "1234");
	assert_string_equal(f->holds[255].job, "5678");
	assert_true(rank->pid == 401 && rank->held == 1 && rank->start_ticks == 402);
	assert_true(c->outage_usec == 403 && c->clear_usec == 404 && c->since_usec == 405);
	assert_true(c->renewed_usec == 406 && c->spent_usec == 407 && c->phase == PHASE_RUN);
	assert_true(c->fresh_used == 1 && c->drill == 3 && rank->memory.woken_usec == 408);
	assert_int_equal(f->ranks[16383].pid, 409);

	assert_true(PHASE_CLEAR == 0 && PHASE_STOP == 1 && PHASE_RELEASED == 3);
	assert_true(PORT_DOWN == 1 && PORT_INIT == 2 && PORT_ARMED == 3);
	assert_int_equal(LEDGER_MODE_ENFORCE, 1);
}

static void a_torn_ledger_keeps_its_ranks_and_its_doubt(void **state)
{
	assert_int_equal(open_as(50000, LEDGER_TORN)->ranks[0].pid, 401);
	ledger_close(&ledger);
	assert_int_equal(ledger_open(&ledger, path), 0);
	assert_true(ledger.found == LEDGER_SOUND && ledger.file->in_doubt);
}

static void a_count_past_the_limit_is_cut_to_it(void **state)
{
	PUT(32, 56, 16385);
	assert_int_equal(open_as(FORMAT_1_SIZE, LEDGER_TORN)->rank_end, 16384);
}

static void assert_emptied(size_t size, enum ledger_condition expected)
{
	const struct ledger_file *f = open_as(size, expected);

	assert_true(!f->rank_end && !f->mode && !f->holds[LEDGER_NODE_HOLD].until_usec &&
		    !f->holds[0].until_usec);
	assert_int_equal(f->in_doubt, expected == LEDGER_FOREIGN);
}

static void an_empty_file_leaves_doubt(void **state)
{
	assert_emptied(0, LEDGER_FOREIGN);
}

static void a_foreign_file_leaves_doubt(void **state)
{
	PUT_TEXT(0, "#!/bin/sh\n");
	assert_emptied(FORMAT_1_SIZE, LEDGER_FOREIGN);
}

static void a_future_format_leaves_doubt_wherever_it_keeps_the_boot(void **state)
{
	PUT(32, 12, 9999);
	bytes[16] ^= 1;
	assert_emptied(FORMAT_1_SIZE, LEDGER_FOREIGN);
}

static void a_damaged_boot_id_does_not_pass_for_another_boot(void **state)
{
	memset(bytes + 32, 0, 8);
	assert_emptied(FORMAT_1_SIZE, LEDGER_FOREIGN);
}

static void another_boot_leaves_nothing(void **state)
{
	bytes[16] = bytes[16] == 'a' ? 'b' : 'a';
	assert_emptied(FORMAT_1_SIZE, LEDGER_OTHER_BOOT);
}

static void a_second_daemon_is_refused_and_a_borrower_changes_nothing(void **state)
{
	struct ledger second;

	open_as(FORMAT_1_SIZE, LEDGER_SOUND);
	assert_int_equal(ledger_open(&second, path), -EBUSY);
	assert_int_equal(ledger_borrow(&second, path), 0);
	assert_int_equal(second.file->ranks[0].pid, 401);
	second.file->ranks[0].held = 0;
	ledger_close(&second);
	assert_int_equal(ledger.file->ranks[0].held, 1);
}

static void ranks_are_read_when_descriptors_have_run_out(void **state)
{
	static struct ranks ranks;
	struct proc_status status;
	struct rlimit limit;
	struct rank_ops ops;
	int status_result, threads;

	open_as(FORMAT_1_SIZE, LEDGER_SOUND);
	ops = ranks_init(&ranks, ledger.file, 0);
	ranks_enter(&ranks, 0, getpid(), 0, -1);
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ ranks.spare_fds[1] + 1, limit.rlim_max });
	status_result = ops.read_status(ops.data, 0, &status);
	threads = ops.read_threads(ops.data, 0);
	setrlimit(RLIMIT_NOFILE, &limit);
	assert_int_equal(status_result, 0);
	assert_int_equal(threads, THREADS_RUNNING);
}

/* Over format 1, whose header, ports and cycle it shares. */
static void spell_format_2(void)
{
	memset(bytes + 64, 0, sizeof(bytes) - 64);
	PUT(32, 12, 2);
	PUT(64, 64, 7); /* claims */
	PUT_TEXT(72, "hfi1_0");

	/* 257 holds of 360 bytes from 7240; the last is the node's. */
	PUT(64, 7240, 301);
	PUT(64, 7248, 302); /* since */
	PUT(64, 7256, 303); /* flags */
	PUT_TEXT(7264, "1234");
	PUT_TEXT(7392, "sluid");
	PUT_TEXT(7408, "reason");
	PUT_TEXT(7536, "who");
	PUT(64, 99400, 304);

	/* 16384 ranks of 136 bytes from 99760. */
	PUT(32, 99760, 401);
	PUT(64, 99776, 403); /* the cycle */
	PUT(8, 99816, 4);    /* its phase */
	PUT(64, 99824, 501); /* the library's clock: start */
	PUT(64, 99832, 502); /* up */
	PUT(64, 99840, 503); /* glance */
	PUT(64, 99848, 504); /* keep: from */
	PUT(64, 99856, 505); /* until */
	PUT(64, 99864, 506); /* ports */
	PUT(64, 99872, 507); /* woken */
	PUT(64, 99880, 508); /* resumed */
	PUT(32, 99888, 509); /* untaken */
	PUT(8, 99892, 1);    /* ending */
	PUT(32, 2327848, 409);
}

static void format_2_opens_whole(void **state)
{
	const struct ledger_file *f;
	const struct ledger_hold *h;
	const struct rank_memory *m;

	spell_format_2();
	f = open_as(FORMAT_2_SIZE, LEDGER_SOUND);
	h = &f->holds[0];
	m = &f->ranks[0].memory;
	assert_int_equal(f->claims, 8);
	assert_string_equal(f->ports[0].device, "hfi1_0");
	assert_true(h->until_usec == 301 && h->since_usec == 302 && h->flags == 303);
	assert_string_equal(h->job, "1234");
	assert_string_equal(h->sluid, "sluid");
	assert_string_equal(h->reason, "reason");
	assert_string_equal(h->who, "who");
	assert_int_equal(f->holds[LEDGER_NODE_HOLD].until_usec, 304);
	assert_true(f->ranks[0].pid == 401 && f->ranks[16383].pid == 409);
	assert_true(m->cycle.outage_usec == 403 && m->cycle.phase == PHASE_WAIT);
	assert_true(m->clock.start_usec == 501 && m->clock.up_usec == 502);
	assert_true(m->clock.glance_usec == 503 && m->keep.from_usec == 504);
	assert_true(m->keep.until_usec == 505 && m->keep.ports == 506 && m->woken_usec == 507);
	assert_true(m->resumed_usec == 508 && m->untaken == 509 && m->ending);
}

static void a_torn_ledger_of_format_2_keeps_its_ranks_and_its_doubt(void **state)
{
	spell_format_2();
	assert_int_equal(open_as(100000, LEDGER_TORN)->ranks[0].pid, 401);
	ledger_close(&ledger);
	assert_int_equal(ledger_open(&ledger, path), 0);
	assert_true(ledger.found == LEDGER_SOUND && ledger.file->in_doubt);
}

static void a_rank_that_format_1_held_in_an_outage_is_kept(void **state)
{
	const struct keep *keep;

	PUT(32, 180, 1);
	PUT(8, 42114, 0);
	keep = &open_as(FORMAT_1_SIZE, LEDGER_SOUND)->ranks[0].memory.keep;
	assert_true(keep->from_usec == 60000403 && keep->ports == 1);
	assert_true(keep->until_usec > clock_now_usec());
}

static void a_migration_that_finds_no_room_loses_nothing(void **state)
{
	struct rlimit limit;
	int opened, borrowed;

	save(FORMAT_1_SIZE);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ FORMAT_1_SIZE, limit.rlim_max });
	opened = ledger_open(&ledger, path);
	borrowed = ledger_borrow(&ledger, path);
	setrlimit(RLIMIT_FSIZE, &limit);
	assert_true(opened == -EFBIG && borrowed == 0);
	assert_true(ledger.file->ranks[0].pid == 401 && ledger.file->ranks[0].held);
	ledger_close(&ledger);
	assert_int_equal(ledger_open(&ledger, path), 0);
	assert_true(ledger.format == 1 && ledger.file->ranks[0].held);
}

static void a_migration_that_was_cut_short_is_done_again_and_only_once(void **state)
{
	char half_done[sizeof(path) + 4];

	save(FORMAT_1_SIZE);
	snprintf(half_done, sizeof(half_done), "%s.new", path);
	assert_int_equal(file_replace(half_done, 0600, "psm-quiesce\n\2", 13), 0);
	assert_int_equal(ledger_borrow(&ledger, path), 0);
	assert_int_equal(ledger.file->ranks[16383].pid, 409);
	ledger_erase_rank(ledger.file, 16383);
	ledger_close(&ledger);
	assert_int_equal(ledger_open(&ledger, path), 0);
	assert_true(ledger.format == 2 && ledger.found == LEDGER_SOUND && !ledger.file->in_doubt);
	assert_true(ledger.file->ranks[0].pid == 401 && !ledger.file->ranks[16383].pid);
	assert_int_equal(access(half_done, F_OK), -1);
}

static void a_keeper_knows_when_the_ledger_is_no_longer_its_own(void **state)
{
	struct ledger_stamp stamp;
	struct ledger successor;

	open_as(FORMAT_1_SIZE, LEDGER_SOUND);
	stamp = ledger_let_go(&ledger);
	assert_int_equal(ledger_tenure(path, &stamp), LEDGER_OURS);
	assert_int_equal(ledger_open(&successor, path), 0);
	assert_int_equal(ledger_tenure(path, &stamp), LEDGER_CLAIMED);
	ledger_close(&successor);
	unlink(path);
	assert_int_equal(ledger_tenure(path, &stamp), LEDGER_LOST);
}

#define STORY(name) cmocka_unit_test_setup_teardown(name, spell_format_1, close_ledger)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(format_1_opens_whole),
		STORY(a_torn_ledger_keeps_its_ranks_and_its_doubt),
		STORY(a_count_past_the_limit_is_cut_to_it),
		STORY(an_empty_file_leaves_doubt),
		STORY(a_foreign_file_leaves_doubt),
		STORY(a_future_format_leaves_doubt_wherever_it_keeps_the_boot),
		STORY(a_damaged_boot_id_does_not_pass_for_another_boot),
		STORY(another_boot_leaves_nothing),
		STORY(a_second_daemon_is_refused_and_a_borrower_changes_nothing),
		STORY(ranks_are_read_when_descriptors_have_run_out),
		STORY(format_2_opens_whole),
		STORY(a_torn_ledger_of_format_2_keeps_its_ranks_and_its_doubt),
		STORY(a_rank_that_format_1_held_in_an_outage_is_kept),
		STORY(a_migration_that_finds_no_room_loses_nothing),
		STORY(a_migration_that_was_cut_short_is_done_again_and_only_once),
		STORY(a_keeper_knows_when_the_ledger_is_no_longer_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
