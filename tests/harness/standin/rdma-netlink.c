/*
 * A stand-in for the kernel's RDMA netlink dumps, to be preloaded. The socket is a real netlink one
 * of another family, and each request is answered by sending to it. Queue pairs are the lines
 * "DEVICE PORT THREAD TYPE" of STANDIN_QUEUE_PAIRS, where a 0 leaves the attribute out. A pair of
 * type 0 is one that the driver cannot query, which ends the dump that comes to it.
 */
#include <glob.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <rdma/rdma_netlink.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/util.h"
#include "harness/standin/verbs.h"

#define STANDIN_QUEUE_PAIRS STANDIN_EVENTS "/queue-pairs"
#define STANDIN_FAILING_DUMP STANDIN_EVENTS "/failing-dump"   /* while this exists */
#define STANDIN_SKIPPING_DUMP STANDIN_EVENTS "/skipping-dump" /* once: no third pair */

int socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA)
		protocol = NETLINK_USERSOCK;
	return (int)syscall(SYS_socket, domain, type, protocol);
}

static struct nl_msg *reply_to(const struct nlmsghdr *request, int type)
{
	struct nl_msg *reply = nlmsg_alloc();

	nlmsg_put(reply, request->nlmsg_pid, request->nlmsg_seq, type,
		  type == NLMSG_DONE ? sizeof(int) : 0, NLM_F_MULTI);
	return reply;
}

static void deliver(int fd, struct nl_msg *reply)
{
	struct sockaddr_nl self;

	getsockname(fd, (struct sockaddr *)&self, &(socklen_t){ sizeof(self) });
	sendto(fd, nlmsg_hdr(reply), nlmsg_hdr(reply)->nlmsg_len, MSG_DONTWAIT,
	       (struct sockaddr *)&self, sizeof(self));
	nlmsg_free(reply);
}

static uint32_t number_in(struct nlmsghdr *request, int attribute, uint32_t otherwise)
{
	struct nlattr *found = nlmsg_find_attr(request, 0, attribute);

	return found ? nla_get_u32(found) : otherwise;
}

static struct nl_msg *about_device(struct nlmsghdr *request, uint32_t index, const char *name)
{
	struct nl_msg *reply = reply_to(request, request->nlmsg_type);

	nla_put_u32(reply, RDMA_NLDEV_ATTR_DEV_INDEX, index);
	nla_put_string(reply, RDMA_NLDEV_ATTR_DEV_NAME, name);
	return reply;
}

static void send_device(int fd, struct nlmsghdr *request, uint32_t index, const char *path)
{
	struct nl_msg *reply = about_device(request, index, basename(path));
	glob_t ports = { 0 };
	char pattern[256];

	snprintf(pattern, sizeof(pattern), "%s/ports/*", path);
	glob(pattern, 0, NULL, &ports);
	nla_put_u32(reply, RDMA_NLDEV_ATTR_PORT_INDEX, ports.gl_pathc);
	globfree(&ports);
	deliver(fd, reply);
}

/* One page for each pair. Returns what the dump ends with. */
static int send_pairs(int fd, struct nlmsghdr *request, uint32_t index, const char *device)
{
	uint32_t only_port = number_in(request, RDMA_NLDEV_ATTR_PORT_INDEX, 0);
	AUTO_FCLOSE FILE *pairs = fopen(STANDIN_QUEUE_PAIRS, "re");
	char name[64], port[16], thread[16], type[16];
	unsigned sent = 0;

	if (access(STANDIN_FAILING_DUMP, F_OK) == 0)
		return -EIO;
	while (pairs && fscanf(pairs, "%63s %15s %15s %15s", name, port, thread, type) == 4) {
		struct nlattr *table, *entry;
		struct nl_msg *reply;

		if (strcmp(name, device) != 0 ||
		    (only_port && only_port != strtoul(port, NULL, 10)))
			continue;
		if (type[0] == '0')
			return -ENOSYS;
		if (sent++ == 2 && unlink(STANDIN_SKIPPING_DUMP) == 0)
			continue;
		reply = about_device(request, index, device);
		table = nla_nest_start(reply, RDMA_NLDEV_ATTR_RES_QP);
		entry = nla_nest_start(reply, RDMA_NLDEV_ATTR_RES_QP_ENTRY);
		if (port[0] != '0')
			nla_put_u32(reply, RDMA_NLDEV_ATTR_PORT_INDEX, strtoul(port, NULL, 10));
		if (thread[0] != '0')
			nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_PID, strtoul(thread, NULL, 10));
		nla_put_u8(reply, RDMA_NLDEV_ATTR_RES_TYPE, strtoul(type, NULL, 10));
		nla_nest_end(reply, entry);
		nla_nest_end(reply, table);
		deliver(fd, reply);
	}
	return 0;
}

static void answer(int fd, struct nlmsghdr *request)
{
	struct nl_msg *done = reply_to(request, NLMSG_DONE);
	int *result = nlmsg_data(nlmsg_hdr(done));
	glob_t devices = { 0 };

	*result = 0;
	glob("/sys/class/infiniband/*", 0, NULL, &devices);
	for (uint32_t i = 0; i < devices.gl_pathc; i++)
		if (RDMA_NL_GET_OP(request->nlmsg_type) == RDMA_NLDEV_CMD_GET)
			send_device(fd, request, i, devices.gl_pathv[i]);
		else if (number_in(request, RDMA_NLDEV_ATTR_DEV_INDEX, UINT32_MAX) == i)
			*result = send_pairs(fd, request, i, basename(devices.gl_pathv[i]));
	globfree(&devices);
	deliver(fd, done);
}

static int option(int fd, int name)
{
	int value = -1;

	getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
	return value;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	if (option(fd, SO_DOMAIN) != AF_NETLINK || option(fd, SO_PROTOCOL) != NETLINK_USERSOCK)
		return syscall(SYS_sendmsg, fd, message, flags);
	answer(fd, message->msg_iov[0].iov_base);
	return (ssize_t)message->msg_iov[0].iov_len;
}
