/*
 * A stand-in for the hfi1 character device, to be preloaded into ranks. A rank really opens
 * /dev/hfi1_N, so the daemon finds it as it would any other. Its ioctls and mappings are answered
 * from $HFI1_WIRE/memory, by the adapter whose LID sysfs gives for that unit.
 *
 * Send DMA, expected receives, interrupts and shared contexts are left out.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <rdma/hfi/hfi1_user.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "adapter.h"

#define VERSION (HFI1_USER_SWMAJOR << HFI1_SWMAJOR_SHIFT | HFI1_USER_SWMINOR)
#define STATUS_OFFSET sizeof(*wire) /* is in no use otherwise */
#define OFFSET(member) ((char *)&(member) - (char *)wire)

enum {
	DESCRIPTORS = 1024,
};

/* What a descriptor of the device has been given. */
static struct assignment {
	struct adapter *adapter;
	struct context *context;
	int memory_fd; /* holds a lock on the context, which is thus freed when the process ends */
	int status_fd;
} assignments[DESCRIPTORS];

static struct wire *wire;

static int fail(int error)
{
	errno = error;
	return -1;
}

/* Returns N if this is /dev/hfi1_N, or -1. */
static int unit_of(int fd)
{
	struct stat file, node;
	char path[32];

	if (fd < 0 || fd >= DESCRIPTORS || fstat(fd, &file) < 0 || !S_ISCHR(file.st_mode))
		return -1;
	for (int unit = 0; unit < UNITS; unit++) {
		snprintf(path, sizeof(path), "/dev/hfi1_%d", unit);
		if (stat(path, &node) == 0 && node.st_rdev == file.st_rdev)
			return unit;
	}
	return -1;
}

static struct assignment *assignment_of(int fd)
{
	if (fd < 0 || fd >= DESCRIPTORS || !assignments[fd].context || unit_of(fd) < 0)
		return NULL;
	return &assignments[fd];
}

static unsigned long lid_of(int unit)
{
	char path[64], text[32];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/infiniband/hfi1_%d/ports/1/lid", unit);
	if (!(file = fopen(path, "re")) || !fgets(text, sizeof(text), file))
		err(1, "%s", path);
	fclose(file);
	return strtoul(text, NULL, 0) % ADAPTERS;
}

static int open_shared(const char *name)
{
	const char *dir = getenv("HFI1_WIRE");
	char path[4096];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", dir ? dir : "$HFI1_WIRE", name);
	if ((fd = open(path, O_RDWR | O_CLOEXEC)) < 0)
		err(1, "%s", path);
	return fd;
}

static int open_memory(void)
{
	int fd = open_shared("memory");

	if (!wire)
		wire = mmap(NULL, sizeof(*wire), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (wire == MAP_FAILED)
		err(1, "the wire's memory");
	return fd;
}

static int open_status_page(int unit)
{
	char name[64];

	snprintf(name, sizeof(name), "%lu/hfi1_%d", lid_of(unit), unit);
	return open_shared(name);
}

static void reset_and_wait(struct context *context)
{
	context->reset_wanted = true;
	while (context->reset_wanted)
		usleep(1000);
}

static int assign(int fd, const struct hfi1_user_info *user)
{
	struct assignment *a = &assignments[fd];

	if (user->subctxt_cnt)
		return fail(EBUSY);
	if (a->context) { /* that descriptor was closed, and its number is now reused */
		close(a->memory_fd);
		close(a->status_fd);
	}
	*a = (struct assignment){ .memory_fd = open_memory() };
	a->adapter = &wire->adapters[lid_of(unit_of(fd))];
	for (struct context *c = a->adapter->contexts; c < a->adapter->contexts + CONTEXTS; c++) {
		struct flock lock = { .l_type = F_WRLCK, .l_start = OFFSET(*c), .l_len = 1 };

		if (fcntl(a->memory_fd, F_OFD_SETLK, &lock) == 0) {
			a->context = c;
			a->status_fd = open_status_page(unit_of(fd));
			c->events = 0;
			reset_and_wait(c);
			return 0;
		}
	}
	close(a->memory_fd);
	return fail(EBUSY);
}

static struct hfi1_ctxt_info context_info(const struct assignment *a)
{
	return (struct hfi1_ctxt_info){
		.runtime_flags = HFI1_CAP_SDMA | HFI1_CAP_HDRSUPP | HFI1_CAP_MULTI_PKT_EGR |
				 HFI1_CAP_EXTENDED_PSN | HFI1_CAP_PKEY_CHECK |
				 HFI1_CAP_STATIC_RATE_CTRL,
		.num_active = 1,
		.unit = unit_of((int)(a - assignments)),
		.ctxt = FIRST_CONTEXT + (a->context - a->adapter->contexts),
		.send_ctxt = FIRST_CONTEXT + (a->context - a->adapter->contexts),
		.rec_cpu = 0xffff,
		.credits = CREDITS,
		.rcvtids = 2048,
		.egrtids = EAGERS,
		.rcvegr_size = EAGER_SIZE,
		.rcvhdrq_cnt = HEADERS,
		.rcvhdrq_entsize = HEADER_SLOT,
		.sdma_ring_size = 128,
	};
}

/* The library passes each of these back to mmap() as the offset. */
static struct hfi1_base_info base_info(const struct assignment *a)
{
	return (struct hfi1_base_info){
		.hw_version = 0x03020710,
		.sw_version = VERSION,
		.jkey = 1000,
		.bthqp = 0x80,
		.sc_credits_addr = OFFSET(a->context->credits),
		.pio_bufbase_sop = OFFSET(a->context->pio),
		.pio_bufbase = OFFSET(a->context->pio),
		.rcvhdr_bufbase = OFFSET(a->context->headers),
		.rcvegr_bufbase = OFFSET(a->context->eager),
		.sdma_comp_bufbase = OFFSET(a->context->sdma_completions),
		.user_regbase = OFFSET(a->context->registers),
		.events_bufbase = OFFSET(a->context->events),
		.status_bufbase = STATUS_OFFSET,
	};
}

static int reset_context(struct context *context)
{
	if (!context->frozen) { /* the driver waits a second for a halt, and then refuses */
		fputs("device: reset of a context that is not halted\n", stderr);
		sleep(1);
		return fail(ENOLCK);
	}
	reset_and_wait(context);
	fputs("device: context reset\n", stderr);
	return 0;
}

static int command(int fd, unsigned request, void *argument)
{
	const struct assignment *a = assignment_of(fd);

	if (request == HFI1_IOCTL_GET_VERS) {
		*(int *)argument = VERSION;
		return 0;
	}
	if (request == HFI1_IOCTL_ASSIGN_CTXT)
		return assign(fd, argument);
	if (!a)
		return fail(EINVAL);

	switch (request) {
	case HFI1_IOCTL_CTXT_INFO:
		*(struct hfi1_ctxt_info *)argument = context_info(a);
		return 0;
	case HFI1_IOCTL_USER_INFO:
		*(struct hfi1_base_info *)argument = base_info(a);
		return 0;
	case HFI1_IOCTL_ACK_EVENT:
		a->context->events &= ~*(unsigned long *)argument;
		return 0;
	case HFI1_IOCTL_CTXT_RESET:
		return reset_context(a->context);
	case HFI1_IOCTL_SET_PKEY:
	case HFI1_IOCTL_POLL_TYPE:
	case HFI1_IOCTL_RECV_CTRL:
	case HFI1_IOCTL_CREDIT_UPD:
		return 0;
	default:
		fprintf(stderr, "device: ioctl %#x is not emulated\n", request);
		return fail(EINVAL);
	}
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	void *argument;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	if (_IOC_TYPE(request) == RDMA_IOCTL_MAGIC && unit_of(fd) >= 0)
		return command(fd, request, argument);
	return (int)syscall(SYS_ioctl, fd, request, argument);
}

void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	const struct assignment *a = assignment_of(fd);

	if (a) {
		fd = offset == STATUS_OFFSET ? a->status_fd : a->memory_fd;
		offset %= STATUS_OFFSET;
		flags &= ~MAP_LOCKED;
	}
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): dlsym() may itself need to map memory */
	return (void *)syscall(SYS_mmap, address, length, protection, flags, fd, offset);
}

void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
	return mmap(address, length, protection, flags, fd, offset);
}

ssize_t writev(int fd, const struct iovec *parts, int count)
{
	if (assignment_of(fd))
		errx(1, "device: send DMA is not emulated");
	return syscall(SYS_writev, fd, parts, count);
}

#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized" /* glibc 2.36 declares fds write-only */
#endif

/* With no interrupts PSM2's receive thread, which lists the device first, wakes on its timeout. */
int poll(struct pollfd *fds, nfds_t count, int timeout)
{
	static __typeof__(&poll) real;
	int fd, ready;

	if (!real)
		real = dlsym(RTLD_NEXT, "poll");
	if (!count || !assignment_of(fds->fd))
		return real(fds, count, timeout);
	fd = fds->fd;
	fds->fd = -1;
	ready = real(fds, count, timeout);
	fds->fd = fd;
	return ready;
}

/* A waiting rank naps where it would spin, so that many jobs fit on one core. */
int sched_yield(void)
{
	usleep(wire ? wire->nap_usec : 4000);
	return 0;
}
