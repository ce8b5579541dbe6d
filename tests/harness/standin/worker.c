/*
 * worker SECONDS: a rank with work to do. It opens /dev/hfi1_0, prints "ready", and prints "done"
 * once it has had SECONDS in which it was not stopped and its link was Active.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define STATE "/sys/class/infiniband/hfi1_0/ports/1/state"
#define ACTIVE '4'
#define LONGEST_NAP 1.0 /* seconds; a longer one was a stop */

static double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	int state = open(STATE, O_RDONLY);
	double left, last = now();

	if (argc != 2 || state < 0 || open("/dev/hfi1_0", O_RDONLY) < 0)
		err(2, "usage: worker SECONDS, on a node with hfi1_0");
	left = strtod(argv[1], NULL);
	setlinebuf(stdout);
	puts("ready");
	while (left > 0) {
		double nap;
		char link;

		usleep(200000);
		nap = now() - last;
		last += nap;
		if (nap < LONGEST_NAP && pread(state, &link, 1, 0) == 1 && link == ACTIVE)
			left -= nap;
	}
	puts("done");
}
