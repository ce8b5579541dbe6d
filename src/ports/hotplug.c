/*
 * A removal deletes the node at once, but sends its uevent only when we have closed the device, so
 * /dev is watched. A rename touches no node, so uevents are too.
 */
#include "ports/hotplug.h"

#include <linux/netlink.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#include "common/util.h"

#define COME_AND_GO (IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR)

struct hotplug {
	void (*changed)(void *data);
	void *data;
};

static bool is_of_interest(const struct inotify_event *event)
{
	static const char *const prefixes[] = { "hfi1_", "ipath", "infiniband", "uverbs" };

	for (size_t i = 0; event->len && i < ARRAY_SIZE(prefixes); i++)
		if (strncmp(event->name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return event->mask & IN_Q_OVERFLOW;
}

/* The directory comes with the first device, and goes with the last. */
static void watch_uverbs_nodes(int fd)
{
	inotify_add_watch(fd, "/dev/infiniband", COME_AND_GO);
}

static int on_dev(sd_event_source *source, int fd, uint32_t events, void *data)
{
	_Alignas(struct inotify_event) char buffer[4096];
	ssize_t n = read(fd, buffer, sizeof(buffer));
	struct hotplug *h = data;
	bool changed = false;

	for (ssize_t at = 0; at < n;) {
		const struct inotify_event *event = (const struct inotify_event *)(buffer + at);

		changed |= is_of_interest(event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	if (changed) {
		watch_uverbs_nodes(fd);
		h->changed(h->data);
	}
	return 0;
}

/* A uevent is only a prompt to read sysfs, so all that matters is whether it names the class. */
static int on_uevent(sd_event_source *source, int fd, uint32_t events, void *data)
{
	static const char class[] = "SUBSYSTEM=infiniband";
	struct hotplug *h = data;
	char message[4096];
	ssize_t n = recv(fd, message, sizeof(message), 0);

	if (n < 0 ? errno == ENOBUFS : memmem(message, n, class, strlen(class)) != NULL)
		h->changed(h->data);
	return 0;
}

int hotplug_new(sd_event *loop, void (*changed)(void *data), void *data, struct hotplug **out)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	struct hotplug *h = *out = malloc(sizeof(*h));
	int fd, r;

	if (!h)
		return -ENOMEM;
	*h = (struct hotplug){ changed, data };

	fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (fd < 0 || inotify_add_watch(fd, "/dev", COME_AND_GO) < 0)
		return negative_errno();
	watch_uverbs_nodes(fd);
	r = sd_event_add_io(loop, NULL, fd, EPOLLIN, on_dev, h);
	if (r < 0)
		return r;

	fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
	if (fd < 0 || bind(fd, (struct sockaddr *)&kernel, sizeof(kernel)) < 0)
		return negative_errno();
	return sd_event_add_io(loop, NULL, fd, EPOLLIN, on_uevent, h);
}
