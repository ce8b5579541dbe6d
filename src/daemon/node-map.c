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

/* Every port, ignored ones too, with the kernel's name for its unit where that can be told. */
struct listing {
	const struct sysfs_port *ports;
	char (*units)[DEVICE_NAME_SIZE];
	int count;
};

static const struct port *find_watched(const struct port_table *t, const struct sysfs_port *port)
{
	portset slots = port_table_match(t, &port->name) & t->watched;

	return slots ? &t->ports[__builtin_ctzll(slots)] : NULL;
}

static bool is_unit_name(const char *name)
{
	return fnmatch("qib[0-9]*", name, 0) == 0 || fnmatch("hfi1_[0-9]*", name, 0) == 0;
}

static void name_units(const struct port_table *t, const struct settings_units *set,
		       struct listing *all)
{
	for (int i = 0; i < all->count; i++) {
		const struct sysfs_port *port = &all->ports[i];
		const struct port *watched = find_watched(t, port);

		if (port->driver != DRIVER_OTHER &&
		    sysfs_kernel_name(port->name.device, all->units[i]))
			continue;
		if (is_unit_name(port->name.device))
			COPY_STRING(all->units[i], port->name.device);
		else if (watched && is_unit_name(watched->first_name))
			COPY_STRING(all->units[i], watched->first_name);
	}
	for (const struct settings_unit *u = set->items; u && u < set->items + set->count; u++) {
		bool present = false;

		for (int i = 0; i < all->count; i++)
			present |= strcmp(u->device, all->ports[i].name.device) == 0;
		for (int i = 0; present && i < all->count; i++)
			if (strcmp(u->device, all->ports[i].name.device) == 0)
				COPY_STRING(all->units[i], u->unit);
			else if (strcmp(u->unit, all->units[i]) == 0)
				all->units[i][0] = '\0';
	}
}

/* Unless exact, a file stands for every port of its driver that no other file is known to have. */
static bool stands_for(const struct device_file *file, const struct sysfs_port *port,
		       const char *unit, bool exact)
{
	switch (file->kind) {
	case FILE_UVERBS: /* hfi2 has no file of its own, and gives its contexts through uverbs */
		return port->driver == DRIVER_HFI2 && strcmp(port->uverbs, file->unit) == 0;
	case FILE_QIB_ANY:
		return port->driver == DRIVER_QIB || fnmatch("qib*", unit, 0) == 0;
	case FILE_HFI1:
	case FILE_QIB:
		break;
	}
	if (exact)
		return strcmp(unit, file->unit) == 0;
	return !unit[0] && port->driver == (file->kind == FILE_HFI1 ? DRIVER_HFI1 : DRIVER_QIB);
}

/* Fills in the file's ports. Returns whether it has any, watched or not. */
static bool find_ports(const struct port_table *t, const struct listing *all,
		       struct device_file *file, bool exact)
{
	bool found = false;

	for (int i = 0; i < all->count; i++) {
		if (!stands_for(file, &all->ports[i], all->units[i], exact))
			continue;
		found = true;
		file->ports |= port_table_match(t, &all->ports[i].name) & t->watched;
	}
	return found;
}

/* Returns a new array of sentences, one for each file that matches no device. */
static json_t *map_files(const struct port_table *t, const struct listing *all, struct rules *rules)
{
	json_t *unmatched = json_array();

	for (struct device_file *f = rules->files; f < rules->files + rules->file_count; f++)
		if (!find_ports(t, all, f, true) && !find_ports(t, all, f, false) &&
		    (f->kind == FILE_HFI1 || f->kind == FILE_QIB))
			json_array_append_new(
				unmatched, json_sprintf("%s matches no RDMA device, so no outage "
							"will stop its ranks; if the device was "
							"renamed, set [ports] units = %s=NAME",
							f->path, f->unit));
	return unmatched;
}

/* Warns when the list changes, and again after a reload. */
static void take_unmatched(struct node_map *map, json_t *unmatched, bool reloaded)
{
	json_t *sentence;
	size_t i;

	if (reloaded || !json_equal(unmatched, map->unmatched))
		json_array_foreach(unmatched, i, sentence)
			log_warning("%s", json_string_value(sentence));
	json_decref(map->unmatched);
	map->unmatched = unmatched;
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
	struct listing all = { ports, NULL, port_count };
	int r;

	if (file_count < 0)
		return file_count;
	new = calloc(1, sizeof(*new) + file_count * sizeof(*files));
	all.units = calloc(port_count + 1, sizeof(*all.units));
	if (!new || !all.units) {
		free(all.units);
		free(new);
		return -ENOMEM;
	}
	new->edition = edition;
	new->rules = (struct rules){ new->files, file_count, .settings = edition->settings };
	for (int i = 0; i < file_count; i++)
		memcpy(&new->files[i], &files[i], sizeof(*files));
	name_units(map->ports, &edition->settings->units, &all);
	take_unmatched(map, map_files(map->ports, &all, &new->rules),
		       !map->rules || map->rules->edition != edition);
	free(all.units);
	portset_foreach(slot, map->ports->watched) {
		new->rules.ports[slot] = map->ports->ports[slot].sysfs.name;
		new->inodes[slot] = map->ports->ports[slot].sysfs.inode;
	}

	if (map->rules && !map->outdated && same_rules(new, map->rules)) {
		free(new);
		return 0;
	}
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
