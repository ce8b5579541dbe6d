/*
 * A stand-in for the kernel's RDMA netlink dumps, to be preloaded. The socket is a real netlink one
 * of another family, and each request is answered by sending to it. Queue pairs are the lines
 * "DEVICE PORT THREAD TYPE" of STANDIN_QUEUE_PAIRS, where a 0 leaves the attribute out.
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
#define STANDIN_FAILING_DUMP STANDIN_EVENTS "/failing-dump" /* while this exists */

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

static void put_pairs(struct nl_msg *reply, const char *device)
{
	struct nlattr *table = nla_nest_start(reply, RDMA_NLDEV_ATTR_RES_QP);
	AUTO_FCLOSE FILE *pairs = fopen(STANDIN_QUEUE_PAIRS, "re");
	char name[64], port[16], thread[16], type[16];

	while (pairs && fscanf(pairs, "%63s %15s %15s %15s", name, port, thread, type) == 4) {
		struct nlattr *entry;

		if (strcmp(name, device) != 0)
			continue;
		entry = nla_nest_start(reply, RDMA_NLDEV_ATTR_RES_QP_ENTRY);
		if (port[0] != '0')
			nla_put_u32(reply, RDMA_NLDEV_ATTR_PORT_INDEX, strtoul(port, NULL, 10));
		if (thread[0] != '0')
			nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_PID, strtoul(thread, NULL, 10));
		nla_put_u8(reply, RDMA_NLDEV_ATTR_RES_TYPE, strtoul(type, NULL, 10));
		nla_nest_end(reply, entry);
	}
	nla_nest_end(reply, table);
}

static void answer(int fd, struct nlmsghdr *request)
{
	struct nlattr *index = nlmsg_find_attr(request, 0, RDMA_NLDEV_ATTR_DEV_INDEX);
	bool failing = index && access(STANDIN_FAILING_DUMP, F_OK) == 0;
	glob_t devices = { 0 };
	struct nl_msg *done;

	glob("/sys/class/infiniband/*", 0, NULL, &devices);
	for (size_t i = 0; !failing && i < devices.gl_pathc; i++) {
		const char *name = basename(devices.gl_pathv[i]);
		struct nl_msg *reply;

		if (index && nla_get_u32(index) != i)
			continue;
		reply = reply_to(request, request->nlmsg_type);
		nla_put_u32(reply, RDMA_NLDEV_ATTR_DEV_INDEX, i);
		nla_put_string(reply, RDMA_NLDEV_ATTR_DEV_NAME, name);
		if (RDMA_NL_GET_OP(request->nlmsg_type) == RDMA_NLDEV_CMD_RES_QP_GET)
			put_pairs(reply, name);
		deliver(fd, reply);
	}
	globfree(&devices);
	done = reply_to(request, NLMSG_DONE);
	*(int *)nlmsg_data(nlmsg_hdr(done)) = failing ? -EIO : 0;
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
