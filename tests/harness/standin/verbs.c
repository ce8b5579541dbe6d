/*
 * A stand-in for libibverbs, to be preloaded. Its devices are whatever the test has put in
 * /sys/class/infiniband_verbs, and their events come from a FIFO: see standin/verbs.h.
 */
#include "harness/standin/verbs.h"

#include <fcntl.h>
#include <glob.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "common/util.h"

struct ibv_device **(ibv_get_device_list)(int *count)
{
	struct ibv_device **list, *devices;
	glob_t found = { 0 };

	if (access("/sys/class/infiniband_verbs", F_OK) < 0) {
		errno = ENOSYS;
		return NULL;
	}
	glob("/sys/class/infiniband_verbs/uverbs*", 0, NULL, &found);
	list = calloc(found.gl_pathc + 1, sizeof(void *) + sizeof(*devices));
	for (size_t i = 0; list && i < found.gl_pathc; i++) {
		devices = (struct ibv_device *)(list + found.gl_pathc + 1);
		list[i] = &devices[i];
		COPY_STRING(list[i]->dev_name, basename(found.gl_pathv[i]));
	}
	if (count)
		*count = (int)found.gl_pathc;
	globfree(&found);
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = calloc(1, sizeof(*context));
	char path[128];

	if (!context)
		return NULL;
	/* O_PATH, since no driver is behind the node. It still shows who has the device open. */
	snprintf(path, sizeof(path), "/dev/infiniband/%s", device->dev_name);
	context->cmd_fd = open(path, O_PATH | O_CLOEXEC);
	snprintf(path, sizeof(path), STANDIN_EVENTS "/%s", device->dev_name);
	context->async_fd = context->cmd_fd < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
	if (context->async_fd >= 0)
		return context;
	ibv_close_device(context);
	errno = ENODEV;
	return NULL;
}

int ibv_close_device(struct ibv_context *context)
{
	cleanup_close(&context->async_fd);
	cleanup_close(&context->cmd_fd);
	free(context);
	return 0;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	struct standin_event raw;

	if (read(context->async_fd, &raw, sizeof(raw)) != sizeof(raw))
		return -1;
	if (raw.type == STANDIN_EIO) {
		errno = EIO;
		return -1;
	}
	event->event_type = raw.type;
	event->element.port_num = (int)raw.port;
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
}
