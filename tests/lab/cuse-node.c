/* A stand-in /dev/hfi1_0: a character device with a number of its own, which opens and closes. */
#define FUSE_USE_VERSION 31
#include <cuse_lowlevel.h>
#include <stddef.h>

static void on_open(fuse_req_t request, struct fuse_file_info *file)
{
	fuse_reply_open(request, file);
}

int main(int argc, char **argv)
{
	char *arguments[] = { argv[0], "-f", "-s" };
	const char *name = "DEVNAME=hfi1_0";
	const struct cuse_info info = { .dev_info_argc = 1, .dev_info_argv = &name };
	const struct cuse_lowlevel_ops ops = { .open = on_open };

	return cuse_lowlevel_main(3, arguments, &info, &ops, NULL);
}
