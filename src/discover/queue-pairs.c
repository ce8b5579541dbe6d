#include "discover/queue-pairs.h"

#include <infiniband/verbs.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <pthread.h>
#include <rdma/rdma_netlink.h>
#include <string.h>

#include "common/clock.h"
#include "common/util.h"
#include "ranks/proc.h"

struct pair {
	pid_t process;
	struct portname port;
};

struct device {
	uint32_t index, ports;
};

struct listing {
	struct device *devices;
	struct pair *pairs;
	size_t device_count, pair_count;
	unsigned pages;        /* of the dump in progress */
	pid_t thread, process; /* the last thread looked up, and its process */
	int error;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct listing shared;
static uint64_t shared_usec; /* when it was begun */
static bool being_renewed;

static struct nlattr *message_attribute(struct nl_msg *message, int type)
{
	return nlmsg_find_attr(nlmsg_hdr(message), 0, type);
}

static struct nlattr *nested_attribute(struct nlattr *parent, int type)
{
	return nla_find(nla_data(parent), nla_len(parent), type);
}

static int on_device(struct nl_msg *message, void *data)
{
	struct nlattr *index = message_attribute(message, RDMA_NLDEV_ATTR_DEV_INDEX);
	struct nlattr *ports = message_attribute(message, RDMA_NLDEV_ATTR_PORT_INDEX);
	struct listing *l = data;
	struct device *more;

	if (!index || !ports)
		return NL_OK;
	more = reallocarray(l->devices, l->device_count + 1, sizeof(*more));
	if (!more) {
		l->error = -ENOMEM;
		return NL_OK;
	}
	l->devices = more;
	l->devices[l->device_count++] = (struct device){ nla_get_u32(index), nla_get_u32(ports) };
	return NL_OK;
}

/* The kernel names the thread that made the pair. */
static pid_t process_of(struct listing *l, pid_t thread)
{
	struct proc_status status;
	AUTO_CLOSE int fd = -1;
	int r;

	if (thread == l->thread)
		return l->process;
	fd = proc_open_status(thread);
	r = fd < 0 ? fd : proc_reread_status(fd, &status);
	if (r < 0 && r != -ESRCH)
		l->error = r;
	l->thread = thread;
	return l->process = r < 0 ? 0 : status.process;
}

static int on_pairs(struct nl_msg *message, void *data)
{
	struct nlattr *name = message_attribute(message, RDMA_NLDEV_ATTR_DEV_NAME);
	struct nlattr *table = message_attribute(message, RDMA_NLDEV_ATTR_RES_QP), *entry;
	struct listing *l = data;
	int rest;

	/* Waking those who wait for the list shows the workers that it is slow, and not stuck. */
	pthread_cond_broadcast(&progress);
	l->pages++;
	if (!name || !table)
		return NL_OK;
	nla_for_each_nested(entry, table, rest) {
		struct nlattr *type = nested_attribute(entry, RDMA_NLDEV_ATTR_RES_TYPE);
		struct nlattr *pid = nested_attribute(entry, RDMA_NLDEV_ATTR_RES_PID);
		struct nlattr *port = nested_attribute(entry, RDMA_NLDEV_ATTR_PORT_INDEX);
		struct pair *pair;

		/* The kernel's own pairs have no PID, and one still in Reset has no port. */
		if (!type || !pid || !port || nla_get_u8(type) != IBV_QPT_UD)
			continue;
		pair = reallocarray(l->pairs, l->pair_count + 1, sizeof(*pair));
		if (!pair) {
			l->error = -ENOMEM;
			break;
		}
		l->pairs = pair;
		pair += l->pair_count++;
		pair->process = process_of(l, (pid_t)nla_get_u32(pid));
		pair->port.port = nla_get_u32(port);
		nla_strlcpy(pair->port.device, name, sizeof(pair->port.device));
	}
	return NL_OK;
}

/* A dump that fails ends like any other, with the error where libnl does not look. */
static int on_done(struct nl_msg *message, void *data)
{
	struct nlmsghdr *header = nlmsg_hdr(message);
	struct listing *l = data;

	if (nlmsg_datalen(header) >= (int)sizeof(int) && *(int *)nlmsg_data(header) < 0)
		l->error = -EIO;
	return NL_STOP;
}

static struct nl_msg *request_for(int command)
{
	return nlmsg_alloc_simple(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), NLM_F_DUMP);
}

/*
 * Takes over the request. Each has its own socket, so that one which fails leaves nothing behind.
 */
static void dump(struct nl_msg *request, nl_recvmsg_msg_cb_t on_message, struct listing *l)
{
	struct nl_sock *socket = nl_socket_alloc();
	int r = socket && request ? nl_connect(socket, NETLINK_RDMA) : -NLE_NOMEM;

	l->pages = 0;
	if (r >= 0) {
		nl_socket_disable_auto_ack(socket);
		nl_socket_modify_cb(socket, NL_CB_FINISH, NL_CB_CUSTOM, on_done, l);
		nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_message, l);
		r = nl_send_auto(socket, request);
	}
	if (r >= 0)
		r = nl_recvmsgs_default(socket);
	/* A kernel without RDMA has no pairs. */
	if (r < 0 && r != -NLE_PROTO_MISMATCH)
		l->error = -EIO;
	nlmsg_free(request);
	nl_socket_free(socket);
}

/*
 * One pair that the driver cannot query ends a whole dump. Such pairs, like mlx5's for RSS, have no
 * port, and a dump of one port passes them over unasked.
 */
static void dump_port(uint32_t device, uint32_t port, struct listing *l)
{
	struct nl_msg *request = request_for(RDMA_NLDEV_CMD_RES_QP_GET);

	if (request) {
		nla_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, device);
		nla_put_u32(request, RDMA_NLDEV_ATTR_PORT_INDEX, port);
	}
	dump(request, on_pairs, l);
}

static void list_pairs(struct listing *l)
{
	dump(request_for(RDMA_NLDEV_CMD_GET), on_device, l);
	for (size_t i = 0; i < l->device_count; i++)
		for (uint32_t port = 1; port <= l->devices[i].ports; port++) {
			dump_port(l->devices[i].index, port, l);
			/*
			 * A pair that is destroyed between two pages makes the kernel skip another.
			 */
			if (l->pages > 1)
				dump_port(l->devices[i].index, port, l);
		}
	free(l->devices);
}

/* With the lock held, which it lets go of meanwhile. */
static void renew(void)
{
	uint64_t began_usec = clock_now_usec();
	struct listing fresh = { 0 };

	being_renewed = true;
	pthread_mutex_unlock(&lock);
	list_pairs(&fresh);
	pthread_mutex_lock(&lock);
	being_renewed = false;
	free(shared.pairs);
	shared = fresh;
	shared_usec = began_usec;
	pthread_cond_broadcast(&progress);
}

struct queue_pairs queue_pairs_of(pid_t pid, uint64_t asked_usec,
				  const struct portname ports[static PORTS_MAX])
{
	struct queue_pairs found = { 0 };

	pthread_mutex_lock(&lock);
	while (shared_usec <= asked_usec)
		if (being_renewed)
			pthread_cond_wait(&progress, &lock);
		else
			renew();

	found.error = shared.error;
	for (size_t i = 0; i < shared.pair_count; i++) {
		if (shared.pairs[i].process != pid)
			continue;
		found.any = true;
		for (unsigned slot = 0; slot < PORTS_MAX; slot++)
			if (ports[slot].port &&
			    portname_matches(&ports[slot], &shared.pairs[i].port))
				found.ports |= PORTSET_OF(slot);
	}
	pthread_mutex_unlock(&lock);
	return found;
}
