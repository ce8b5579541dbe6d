/*
 * first-message DIR [SECONDS...]: the ranks start, wait for DIR/go, work for the Nth number of
 * SECONDS, which a stop pauses, and only then do ranks 0 and 1 connect and swap one checked
 * message.
 */
#include <err.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void swap(int me, int peer)
{
	int got = -1;

	MPI_Sendrecv(&me, 1, MPI_INT, peer, 0, &got, 1, MPI_INT, peer, 0, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	if (got != peer)
		errx(3, "rank %d got %d from rank %d", me, got, peer);
}

int main(int argc, char **argv)
{
	int me, size, seconds;

	if (argc < 2 || chdir(argv[1]) < 0)
		errx(2, "usage: first-message DIR [SECONDS...]");
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	seconds = argc > 2 + me ? atoi(argv[2 + me]) : 0;

	/* A third rank has each of the others make a connection early, while the link is up. */
	if (size == 3 && me < 2)
		swap(me, 2);
	for (int peer = 0; me == 2 && peer < 2; peer++)
		swap(me, peer);

	dprintf(STDOUT_FILENO, "rank %d is ready as PID %d\n", me, getpid());
	while (access("go", F_OK) < 0)
		usleep(100 * 1000);
	for (int i = 0; i < 2 * seconds; i++)
		usleep(500 * 1000);
	if (me < 2)
		swap(me, 1 - me);
	dprintf(STDOUT_FILENO, "rank %d is done\n", me);
	return MPI_Finalize();
}
