#include "ports/sysfs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"
#include "common/util.h"

#define DEVICES "/sys/class/infiniband"
#define UVERBS "/sys/class/infiniband_verbs"

struct listing {
	struct sysfs_port *ports;
	int count;
};

/* Opens a directory for listing. One that is not there is empty, and no error. */
static int open_listing(const char *path, DIR **dir)
{
	*dir = opendir(path);
	return *dir || errno == ENOENT || errno == ENOTDIR ? 0 : negative_errno();
}

static enum driver driver_named(const char *name)
{
	if (strcmp(name, "hfi1") == 0)
		return DRIVER_HFI1;
	if (strcmp(name, "hfi2") == 0)
		return DRIVER_HFI2;
	return strcmp(name, "ib_qib") == 0 ? DRIVER_QIB : DRIVER_OTHER;
}

/* Drivers answer this from memory. Omni-Path calls itself InfiniBand here. */
static bool has_ethernet_link(int ports_fd, const char *number)
{
	char path[PATH_MAX], layer[32];

	snprintf(path, sizeof(path), "%s/link_layer", number);
	return file_read_line(ports_fd, path, layer, sizeof(layer)) > 0 &&
	       strcmp(layer, "Ethernet") == 0;
}

static int list_device(struct listing *list, const char *device)
{
	struct sysfs_port port = { 0 };
	AUTO_CLOSEDIR DIR *dir = NULL;
	char path[PATH_MAX], target[256];
	struct dirent *entry;
	int r;

	COPY_STRING(port.name.device, device);
	snprintf(path, sizeof(path), DEVICES "/%s/device/driver", device);
	if (file_read_link(AT_FDCWD, path, target, sizeof(target)) > 0)
		port.driver = driver_named(basename(target));
	snprintf(path, sizeof(path), DEVICES "/%s/device/physfn", device);
	port.is_virtual = file_read_link(AT_FDCWD, path, target, sizeof(target)) > 0;

	snprintf(path, sizeof(path), DEVICES "/%s/ports", device);
	r = open_listing(path, &dir);
	while (dir && (entry = readdir(dir))) {
		struct sysfs_port *more;
		struct stat st;

		/* Port 0 is a switch's management port. */
		port.name.port = (unsigned)strtoul(entry->d_name, NULL, 10);
		snprintf(path, sizeof(path), "%s/state", entry->d_name);
		if (port.name.port == 0 || fstatat(dirfd(dir), path, &st, 0) < 0)
			continue;
		more = reallocarray(list->ports, list->count + 1, sizeof(*more));
		if (!more)
			return -ENOMEM;
		port.inode = st.st_ino;
		port.is_ethernet = has_ethernet_link(dirfd(dir), entry->d_name);
		list->ports = more;
		list->ports[list->count++] = port;
	}
	return r;
}

static int name_uverbs(struct listing *list)
{
	AUTO_CLOSEDIR DIR *dir = NULL;
	int r = open_listing(UVERBS, &dir);
	struct dirent *entry;

	while (dir && (entry = readdir(dir))) {
		char path[PATH_MAX], device[DEVICE_NAME_SIZE + 1];
		ssize_t n;

		snprintf(path, sizeof(path), "%s/ibdev", entry->d_name);
		n = file_read_line(dirfd(dir), path, device, sizeof(device));
		if (n == -EMFILE || n == -ENFILE || n == -ENOMEM)
			return (int)n;
		for (int i = 0; i < list->count; i++)
			if (strcmp(list->ports[i].name.device, device) == 0)
				COPY_STRING(list->ports[i].uverbs, entry->d_name);
	}
	return r;
}

static int compare_ports(const void *a, const void *b)
{
	const struct portname *x = &((const struct sysfs_port *)a)->name;
	const struct portname *y = &((const struct sysfs_port *)b)->name;

	return strverscmp(x->device, y->device) ?: (x->port > y->port) - (x->port < y->port);
}

int sysfs_list_ports(struct sysfs_port **out)
{
	struct listing list = { 0 };
	AUTO_CLOSEDIR DIR *dir = NULL;
	int r = open_listing(DEVICES, &dir);
	struct dirent *entry;

	while (r == 0 && dir && (entry = readdir(dir)))
		if (entry->d_name[0] != '.')
			r = list_device(&list, entry->d_name);
	if (r == 0)
		r = name_uverbs(&list);
	if (r < 0) {
		free(list.ports);
		return r;
	}
	if (list.count)
		qsort(list.ports, list.count, sizeof(*list.ports), compare_ports);
	*out = list.ports;
	return list.count;
}

bool sysfs_kernel_name(const char *device, char name[static DEVICE_NAME_SIZE])
{
	AUTO_CLOSEDIR DIR *interrupts = NULL;
	char path[PATH_MAX], action[DEVICE_NAME_SIZE];
	struct dirent *entry;

	snprintf(path, sizeof(path), DEVICES "/%s/device/msi_irqs", device);
	open_listing(path, &interrupts);
	while (interrupts && (entry = readdir(interrupts))) {
		snprintf(path, sizeof(path), "/sys/kernel/irq/%s/actions", entry->d_name);
		file_read_line(AT_FDCWD, path, action, sizeof(action));
		action[strcspn(action, " ,")] = '\0';
		if (fnmatch("hfi1_[0-9]*", action, 0) == 0 ||
		    fnmatch("ib_qib[0-9]*", action, 0) == 0) {
			snprintf(name, DEVICE_NAME_SIZE, "%s", strstr(action, "qib") ?: action);
			return true;
		}
	}
	return false;
}

static bool is_missing(const char *path)
{
	struct stat st;

	return stat(path, &st) < 0 ? errno == ENOENT : !S_ISCHR(st.st_mode);
}

bool sysfs_lacks_device_file(const struct sysfs_port *port, char path[static SYSFS_FILE_SIZE])
{
	bool has_own_file = port->driver == DRIVER_HFI1 || port->driver == DRIVER_QIB;
	const char *prefix = port->driver == DRIVER_HFI1 ? "hfi1_" : "qib";
	char unit[DEVICE_NAME_SIZE];

	if (port->is_ethernet || port->is_virtual)
		return false;
	/* With ib_uverbs not loaded there is no name, but PSM1 and PSM2 do without. */
	snprintf(path, SYSFS_FILE_SIZE, "/dev/infiniband/%s",
		 port->uverbs[0] ? port->uverbs : "uverbsN");
	if (port->uverbs[0] ? is_missing(path) : !has_own_file)
		return true;
	COPY_STRING(unit, port->name.device);
	if (!has_own_file || (strncmp(unit, prefix, strlen(prefix)) != 0 &&
			      !sysfs_kernel_name(port->name.device, unit)))
		return false;
	snprintf(path, SYSFS_FILE_SIZE, "/dev/%s%s", port->driver == DRIVER_HFI1 ? prefix : "ipath",
		 unit + strlen(prefix));
	/* A site's own name may begin like the kernel's. */
	return !unit[strlen(prefix) + strspn(unit + strlen(prefix), "0123456789")] &&
	       is_missing(path);
}

int sysfs_open(const struct portname *port, const char *file)
{
	char path[256];
	int fd;

	snprintf(path, sizeof(path), DEVICES "/%s/ports/%u/%s", port->device, port->port, file);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : fd;
}

/* The names after the numbers vary, and Omni-Path's states have none. -EBADMSG: no number. */
static int64_t read_number(int fd, int base)
{
	char text[64], *end;
	ssize_t n = pread(fd, text, sizeof(text) - 1, 0);
	long long number;

	if (n < 0)
		return negative_errno();
	text[n] = '\0';
	number = strtoll(text, &end, base);
	return end == text || number < 0 ? -EBADMSG : number;
}

static int64_t read_named_number(const struct portname *port, const char *file)
{
	AUTO_CLOSE int fd = sysfs_open(port, file);

	return fd < 0 ? fd : read_number(fd, 10);
}

static int as_state(int64_t number)
{
	enum {
		ACTIVE_DEFER = 5
	}; /* an Active link riding out an error */

	if (number == ACTIVE_DEFER)
		return PORT_ACTIVE;
	return number == -EBADMSG || number > PORT_ACTIVE ? PORT_UNKNOWN : (int)number;
}

int sysfs_read_state(int fd)
{
	return as_state(read_number(fd, 10));
}

int64_t sysfs_read_lid(int fd)
{
	return read_number(fd, 16);
}

int sysfs_port_state(const struct portname *port)
{
	return as_state(read_named_number(port, "state"));
}

const char *sysfs_physical_state(const struct portname *port)
{
	static const char *const names[] = {
		[1] = "Sleep",    [2] = "Polling", [3] = "Disabled",
		[4] = "Training", [5] = "LinkUp",  [6] = "ErrorRecovery",
		[7] = "Test",     [9] = "Offline", [11] = "Test",
	};
	int64_t number = read_named_number(port, "phys_state");

	if (number < 0 || number >= (int64_t)ARRAY_SIZE(names) || !names[number])
		return "unknown";
	return names[number];
}

int64_t sysfs_link_downed(const struct portname *port)
{
	int64_t count = read_named_number(port, "counters/link_downed");

	/* Soft-RoCE has only the second. */
	return count == -ENOENT ? read_named_number(port, "hw_counters/link_downed") : count;
}

/* A GID ends with the port's GUID, and both are written in groups like 0011:7501:0109:b2c4. */
static uint64_t read_guid(const struct portname *port, const char *file)
{
	AUTO_CLOSE int fd = sysfs_open(port, file);
	char text[64] = "";
	uint64_t guid = 0;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return 0;
	for (char *rest = text, *group; (group = strsep(&rest, ":"));)
		guid = guid << 16 | (uint16_t)strtoul(group, NULL, 16);
	return guid;
}

struct sysfs_link sysfs_read_link(const struct portname *port)
{
	uint64_t guid = read_guid(port, "gids/0");
	struct sysfs_link link = { 0 };
	AUTO_CLOSE int fd = sysfs_open(port, "rate");
	char text[SYSFS_RATE_SIZE] = "";

	/* The table of GIDs can be empty until the port has been Active. */
	if (!guid && port->port == 1)
		guid = read_guid(port, "../../node_guid");
	if (guid)
		snprintf(link.guid, sizeof(link.guid), "0x%016llx", (unsigned long long)guid);
	/* A port that is not Active shows some default rate. */
	if (fd >= 0 && sysfs_port_state(port) == PORT_ACTIVE &&
	    read(fd, text, sizeof(text) - 1) > 0 && sysfs_port_state(port) == PORT_ACTIVE &&
	    strtod(text, NULL) > 0)
		text_escape(link.rate, sizeof(link.rate), text, strcspn(text, "\n"));
	return link;
}
