#include "daemon/node-map.h"

#include <fnmatch.h>
#include <string.h>

#include "runtime/log.h"

struct edition_rules {
	struct rules rules;
	struct edition *edition;
	uint64_t inodes[PORTS_MAX];
	struct device_file files[];
};

struct listing {
	const struct sysfs_port *ports;
	int count;
	const struct edition *edition;
};

static bool is_qib_name(const char *name)
{
	return fnmatch("qib[0-9]*", name, 0) == 0;
}

static bool is_unit_name(const char *name)
{
	return is_qib_name(name) || fnmatch("hfi1_[0-9]*", name, 0) == 0;
}

static bool has_device(const struct listing *all, const char *name)
{
	for (int i = 0; i < all->count; i++)
		if (strcmp(all->ports[i].name.device, name) == 0)
			return true;
	return false;
}

/* sysfs has no link from a file to its device, so a renamed one can be matched only if alone. */
static const char *only_device(const struct listing *all, enum driver driver)
{
	const char *only = NULL;

	for (int i = 0; i < all->count; i++) {
		if (all->ports[i].driver != driver)
			continue;
		if (only && strcmp(only, all->ports[i].name.device) != 0)
			return NULL;
		only = all->ports[i].name.device;
	}
	return only && !is_unit_name(only) ? only : NULL;
}

static const char *device_of(const struct node_map *map, const struct device_file *file,
			     const struct listing *all)
{
	const struct settings_units *units = &all->edition->settings->units;

	for (size_t i = 0; i < units->count; i++)
		if (strcmp(units->items[i].unit, file->unit) == 0 &&
		    has_device(all, units->items[i].device))
			return units->items[i].device;
	if (has_device(all, file->unit))
		return file->unit;
	portset_foreach(slot, map->ports->watched)
		if (strcmp(map->ports->ports[slot].first_name, file->unit) == 0)
			return map->ports->ports[slot].sysfs.name.device;
	return only_device(all, file->kind == FILE_HFI1 ? DRIVER_HFI1 : DRIVER_QIB);
}

static bool is_qib(const struct sysfs_port *port, const struct settings_units *units)
{
	for (size_t i = 0; i < units->count; i++)
		if (is_qib_name(units->items[i].unit) &&
		    strcmp(units->items[i].device, port->name.device) == 0)
			return true;
	return is_qib_name(port->name.device) || port->driver == DRIVER_QIB;
}

static portset ports_of(const struct node_map *map, const struct device_file *file,
			const struct listing *all)
{
	const struct settings_units *units = &all->edition->settings->units;
	const char *device = file->kind == FILE_QIB_ANY ? NULL : device_of(map, file, all);
	portset set = 0;

	portset_foreach(slot, map->ports->watched) {
		const struct sysfs_port *port = &map->ports->ports[slot].sysfs;

		if (file->kind == FILE_QIB_ANY ? is_qib(port, units)
					       : device && strcmp(device, port->name.device) == 0)
			set |= PORTSET_OF(slot);
	}
	return set;
}

/* hfi2 has no file of its own, and gives its contexts through uverbs. */
static portset hfi2_ports_of(const struct node_map *map, const struct device_file *uverbs)
{
	portset set = 0;

	portset_foreach(slot, map->ports->watched) {
		const struct sysfs_port *port = &map->ports->ports[slot].sysfs;

		if (port->driver == DRIVER_HFI2 && strcmp(port->uverbs, uverbs->unit) == 0)
			set |= PORTSET_OF(slot);
	}
	return set;
}

static bool was_without_ports(const struct node_map *map, const struct device_file *file,
			      const struct listing *all)
{
	const struct edition_rules *old = map->rules;

	for (int i = 0; old && old->edition == all->edition && i < old->rules.file_count; i++)
		if (old->files[i].inode == file->inode)
			return !old->files[i].ports;
	return false;
}

/* Once for each file, and again after a reload. */
static void warn_of_unmatched(const struct node_map *map, const struct rules *rules,
			      const struct listing *all)
{
	for (int i = 0; i < rules->file_count; i++) {
		const struct device_file *file = &rules->files[i];

		if ((file->kind == FILE_HFI1 || file->kind == FILE_QIB) &&
		    !device_of(map, file, all) && !was_without_ports(map, file, all))
			log_warning(
				"%s matches no RDMA device, so no outage will stop its ranks; if "
				"the device was renamed, set [ports] units = %s=NAME",
				file->path, file->unit);
	}
}

static bool same_rules(const struct edition_rules *a, const struct edition_rules *b)
{
	const size_t file_bytes = a->rules.file_count * sizeof(*a->files);

	for (unsigned slot = 0; slot < PORTS_MAX; slot++)
		if (a->inodes[slot] != b->inodes[slot] ||
		    strcmp(a->rules.ports[slot].device, b->rules.ports[slot].device) != 0)
			return false;
	return a->edition == b->edition && a->rules.file_count == b->rules.file_count &&
	       memcmp((const char *)a->files, (const char *)b->files, file_bytes) == 0;
}

int node_map_update(struct node_map *map, struct edition *edition, const struct sysfs_port *ports,
		    int port_count)
{
	AUTO_FREE struct device_file *files = NULL;
	int file_count = device_files_list(&files);
	struct edition_rules *new;
	const struct listing all = { ports, port_count, edition };
	int r;

	if (file_count < 0)
		return file_count;
	new = calloc(1, sizeof(*new) + file_count * sizeof(*files));
	if (!new)
		return -ENOMEM;
	new->edition = edition;
	new->rules = (struct rules){ new->files, file_count, .settings = edition->settings };
	for (int i = 0; i < file_count; i++) {
		memcpy(&new->files[i], &files[i], sizeof(*files));
		new->files[i].ports = files[i].kind == FILE_UVERBS ? hfi2_ports_of(map, &files[i])
								   : ports_of(map, &files[i], &all);
	}
	portset_foreach(slot, map->ports->watched) {
		new->rules.ports[slot] = map->ports->ports[slot].sysfs.name;
		new->inodes[slot] = map->ports->ports[slot].sysfs.inode;
	}

	if (map->rules && !map->outdated && same_rules(new, map->rules)) {
		free(new);
		return 0;
	}
	warn_of_unmatched(map, &new->rules, &all);
	r = discover_set_rules(map->discover, &new->rules);
	if (r < 0) {
		free(new);
		return r;
	}
	new->edition->users++;
	map->rules = new;
	map->outdated = false;
	return 0;
}

void node_map_done(void *data, struct rules *rules)
{
	struct edition_rules *old = (struct edition_rules *)rules;

	reload_release(old->edition);
	free(old);
}
