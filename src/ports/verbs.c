#include "ports/verbs.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "common/util.h"

int verbs_open(const char *uverbs, struct ibv_context **out)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	int r = -ENODEV; /* also what a missing provider library looks like */

	if (!devices)
		return negative_errno();
	for (struct ibv_device **device = devices; *device && !context; device++) {
		if (strcmp((*device)->dev_name, uverbs) != 0)
			continue;
		context = ibv_open_device(*device);
		r = context ? 0 : negative_errno();
	}
	ibv_free_device_list(devices);
	if (!context)
		return r;

	if (fcntl(context->async_fd, F_SETFL, fcntl(context->async_fd, F_GETFL) | O_NONBLOCK) < 0) {
		r = negative_errno();
		ibv_close_device(context);
		return r;
	}
	*out = context;
	return 0;
}

void verbs_close(struct ibv_context *context)
{
	ibv_close_device(context);
}

int verbs_fd(const struct ibv_context *context)
{
	return context->async_fd;
}

bool verbs_next_event(struct ibv_context *context, struct verbs_event *out)
{
	struct ibv_async_event event;

	*out = (struct verbs_event){ .kind = VERBS_FATAL };
	errno = 0;
	if (ibv_get_async_event(context, &event) != 0)
		return errno != EAGAIN && errno != EINTR;

	if (event.event_type == IBV_EVENT_PORT_ERR)
		*out = (struct verbs_event){ VERBS_PORT_ERROR, event.element.port_num };
	else if (event.event_type == IBV_EVENT_PORT_ACTIVE)
		*out = (struct verbs_event){ VERBS_PORT_ACTIVE, event.element.port_num };
	else if (event.event_type != IBV_EVENT_DEVICE_FATAL)
		out->kind = VERBS_OTHER;
	ibv_ack_async_event(&event);
	return true;
}
