#include "discover/psm3.h"

#include <fcntl.h>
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

struct listing {
	uint32_t *devices;
	struct pair *pairs;
	size_t device_count, pair_count;
	pid_t thread, process; /* the last thread looked up, and its process */
	int error;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct listing shared;
static uint64_t shared_usec;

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
	struct listing *l = data;
	uint32_t *more;

	if (!index)
		return NL_OK;
	more = reallocarray(l->devices, l->device_count + 1, sizeof(*more));
	if (!more) {
		l->error = -ENOMEM;
		return NL_OK;
	}
	l->devices = more;
	l->devices[l->device_count++] = nla_get_u32(index);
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

static int dump(struct nl_sock *socket, int command, const uint32_t *device,
		nl_recvmsg_msg_cb_t on_message, struct listing *l)
{
	struct nl_msg *request =
		nlmsg_alloc_simple(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), NLM_F_DUMP);
	int r = request ? 0 : -NLE_NOMEM;

	if (r >= 0 && device)
		r = nla_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, *device);
	if (r >= 0)
		r = nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_message, l);
	if (r >= 0)
		r = nl_send_auto(socket, request);
	if (r >= 0)
		r = nl_recvmsgs_default(socket);
	nlmsg_free(request);
	return r < 0 ? -EIO : 0;
}

static int list_pairs(struct listing *l)
{
	struct nl_sock *socket = nl_socket_alloc();
	int r;

	if (!socket)
		return -ENOMEM;
	nl_socket_disable_auto_ack(socket);
	nl_socket_modify_cb(socket, NL_CB_FINISH, NL_CB_CUSTOM, on_done, l);
	r = nl_connect(socket, NETLINK_RDMA);
	if (r < 0) /* a kernel without RDMA has no pairs */
		r = r == -NLE_PROTO_MISMATCH ? 0 : -EIO;
	else
		r = dump(socket, RDMA_NLDEV_CMD_GET, NULL, on_device, l);
	for (size_t i = 0; r == 0 && i < l->device_count; i++)
		r = dump(socket, RDMA_NLDEV_CMD_RES_QP_GET, &l->devices[i], on_pairs, l);
	nl_socket_free(socket);
	return r ?: l->error;
}

int psm3_queue_pairs(pid_t pid, uint64_t asked_usec, const struct portname ports[static PORTS_MAX],
		     portset *out)
{
	int r;

	pthread_mutex_lock(&lock);
	if (shared_usec <= asked_usec) {
		free(shared.devices);
		free(shared.pairs);
		shared = (struct listing){ 0 };
		shared_usec = clock_now_usec();
		shared.error = list_pairs(&shared);
	}

	*out = 0;
	/* A list that is cut short still proves the pairs in it: one sick device hides no other. */
	r = shared.error;
	for (size_t i = 0; i < shared.pair_count; i++) {
		if (shared.pairs[i].process != pid)
			continue;
		r = 1;
		for (unsigned slot = 0; slot < PORTS_MAX; slot++)
			if (ports[slot].port &&
			    portname_matches(&ports[slot], &shared.pairs[i].port))
				*out |= PORTSET_OF(slot);
	}
	pthread_mutex_unlock(&lock);
	return r;
}

static bool names_file(const char *line, const char *prefix)
{
	const char *slash = strrchr(line, '/');

	return slash && strncmp(slash + 1, prefix, strlen(prefix)) == 0;
}

int psm3_is_mapped(int dir)
{
	AUTO_FCLOSE FILE *maps = NULL;
	AUTO_FREE char *line = NULL;
	int fd = openat(dir, "maps", O_RDONLY | O_CLOEXEC);
	bool provider = false, ucx = false;
	size_t size = 0;

	if (fd < 0)
		return proc_errno();
	maps = fdopen(fd, "r");
	if (!maps) {
		close(fd);
		return -ENOMEM;
	}
	while (getline(&line, &size, maps) > 0) {
		if (names_file(line, "psm3_shm."))
			return 1;
		provider |= names_file(line, "libpsm3");
		ucx |= names_file(line, "libuct_ib.");
	}
	/* libfabric keeps the providers that it does not use loaded, and UCX makes UD pairs too. */
	return ferror(maps) ? proc_errno() : provider && !ucx;
}
