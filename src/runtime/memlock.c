#include "runtime/memlock.h"

#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "common/limits.h"
#include "common/text.h"
#include "runtime/log.h"

#define DESCRIPTORS_WANTED (2 * RANKS_MAX)
#define DESCRIPTORS_RESERVED 1024U /* for ports, clients and inspections */
#define ROOM_TO_GROW ((size_t)512 * 1024 * 1024)

static bool locked;
static char *heap_start;

static struct budget prepare_descriptors(void)
{
	struct rlimit limit = { 1024, 1024 };
	unsigned count, usable;
	int fd;

	/* Were stderr closed, the log would go into whatever was opened next. */
	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		;
	cleanup_close(&fd);

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	count = (unsigned)MIN(limit.rlim_cur, DESCRIPTORS_WANTED);

	/* Once there are threads, growing the table stalls every open for an RCU grace period. */
	cleanup_close(&(int){ fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, count - 1) });
	usable = count - MIN(count / 2, DESCRIPTORS_RESERVED);
	if (usable >= RANKS_MAX)
		return (struct budget){ RANKS_MAX, usable - RANKS_MAX };
	log_warning("With %u file descriptors there is room for %u ranks only; raise LimitNOFILE=",
		    count, usable);
	return (struct budget){ usable, 0 };
}

/*
 * All that is mapped now is read in and locked, code above all. Later mappings are tables and
 * stacks, mostly unused, and are locked as they are touched.
 */
static int lock_memory(void)
{
	void *room;

	if (mlockall(MCL_CURRENT) < 0 || mlockall(MCL_FUTURE | MCL_ONFAULT) < 0)
		return negative_errno();
	/* Under a tight limit those would fail later, at the worst of times. */
	room = mmap(NULL, ROOM_TO_GROW, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED) {
		munlockall();
		return -ENOMEM;
	}
	munmap(room, ROOM_TO_GROW);
	return 0;
}

struct budget memlock_prepare(void)
{
	int r;

	/* These would otherwise read files on first use. */
	text_preload();
	tzset();
	mallopt(M_ARENA_MAX, 1); /* each further arena would count 64 MiB as locked */
	/* A core dump could hang on storage behind the dead link, with the ranks still stopped. */
	prctl(PR_SET_DUMPABLE, 0);
	/* New ranks must be found on a node whose cores are all busy. */
	setpriority(PRIO_PROCESS, 0, -10);

	heap_start = sbrk(0); /* what is below it, from before now, is small and stays locked */
	r = lock_memory();
	locked = r == 0;
	if (r < 0)
		log_warning_errno(r,
				  "Cannot lock memory (LimitMEMLOCK=infinity allows it), so an "
				  "outage that cuts off the root file system can stall the daemon");
	return prepare_descriptors();
}

static size_t heap_size(void)
{
	return MAX((char *)sbrk(0) - heap_start, 0);
}

void memlock_trim(void)
{
	/*
	 * The kernel refuses to discard locked pages, and most free ones are not at the heap's end.
	 */
	if (locked)
		munlock(heap_start, heap_size());
	malloc_trim(0);
	if (locked)
		mlock2(heap_start, heap_size(), MLOCK_ONFAULT);
}

static int lock_library(struct dl_phdr_info *library, size_t size, void *data)
{
	for (int i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			mlock((void *)(library->dlpi_addr + segment->p_vaddr), segment->p_memsz);
	}
	return 0;
}

void memlock_lock_libraries(void)
{
	if (locked)
		dl_iterate_phdr(lock_library, NULL);
}
