#include "discover/nodes.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/util.h"

/* In order: PSM2's udev rule makes /dev/ipath a link to an hfi1 node, which must be found first. */
static const struct pattern {
	const char *directory, *prefix, *unit_prefix;
	enum node_kind kind;
} patterns[] = {
	{ "/dev", "hfi1_", "hfi1_", NODE_HFI1 },
	{ "/dev", "ipath", "qib", NODE_QIB },
	{ "/dev", "ipath", "", NODE_QIB_ANY },
	{ "/dev/infiniband", "uverbs", "uverbs", NODE_UVERBS },
};

/* What follows the prefix, if that is a unit number and so not ipath_diag0 or hfi1_gdr. */
static const char *unit_number(const struct pattern *p, const char *name)
{
	size_t digits;

	if (strncmp(name, p->prefix, strlen(p->prefix)) != 0)
		return NULL;
	name += strlen(p->prefix);
	digits = strspn(name, "0123456789");
	return !name[digits] && digits < 8 && (digits == 0) == (p->kind == NODE_QIB_ANY) ? name
											 : NULL;
}

bool nodes_is_likely_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (unit_number(&patterns[i], name))
			return true;
	return false;
}

static bool is_listed(const struct node *nodes, int count, dev_t number)
{
	for (int i = 0; i < count; i++)
		if (nodes[i].number == number)
			return true;
	return false;
}

static int list_pattern(const struct pattern *p, struct node **nodes, int count)
{
	AUTO_CLOSEDIR DIR *dir = opendir(p->directory);
	struct dirent *entry;

	if (!dir)
		return errno == ENOENT ? count : negative_errno();
	while ((entry = readdir(dir))) {
		const char *number = unit_number(p, entry->d_name);
		struct node *node;
		struct stat st;

		if (!number || fstatat(dirfd(dir), entry->d_name, &st, 0) < 0 ||
		    !S_ISCHR(st.st_mode) || is_listed(*nodes, count, st.st_rdev))
			continue;
		node = reallocarray(*nodes, count + 1, sizeof(*node));
		if (!node)
			return -ENOMEM;
		*nodes = node;
		node += count++;
		memset(node, 0, sizeof(*node)); /* padding too: lists are compared as bytes */
		node->kind = p->kind;
		node->number = st.st_rdev;
		node->inode = st.st_ino;
		snprintf(node->path, sizeof(node->path), "%s/%s%.8s", p->directory, p->prefix,
			 number);
		snprintf(node->unit, sizeof(node->unit), "%s%.8s", p->unit_prefix, number);
	}
	return count;
}

int nodes_list(struct node **out)
{
	struct node *nodes = NULL;
	int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(patterns) && count >= 0; i++)
		count = list_pattern(&patterns[i], &nodes, count);
	if (count < 0)
		free(nodes);
	else
		*out = nodes;
	return count;
}
