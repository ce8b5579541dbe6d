/*
 * ring DIR: passes checked messages round an MPI ring until DIR/finish exists. Rank N writes its
 * PID to DIR/pid.N, and rank 0 keeps the count of laps in DIR/laps. On SIGTERM a rank spends 5 s on
 * a checkpoint, and writes the seconds that this really took to DIR/checkpoint.N.
 */
#include <err.h>
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
	WORDS = 8192,
	FEW_WORDS = 16
};

static int me;

static int create(const char *kind)
{
	char name[32];

	snprintf(name, sizeof(name), "%s.%d", kind, me);
	return open(name, O_WRONLY | O_CREAT, 0644);
}

static void checkpoint(int signal)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int i = 0; i < 10; i++)
		usleep(500 * 1000);
	clock_gettime(CLOCK_MONOTONIC, &end);
	dprintf(create("checkpoint"), "%ld\n", (long)(end.tv_sec - start.tv_sec));
	_exit(0);
}

static unsigned word(long lap, int index, int sender)
{
	return lap * 2654435761u + index * 31 + sender;
}

/* Returns how many words arrived wrong. */
static long pass_message(long lap, int size)
{
	static unsigned out[WORDS], in[WORDS];
	int from = (me + size - 1) % size, length = lap % 2 ? WORDS : FEW_WORDS;
	long wrong = 0;

	for (int i = 0; i < length; i++)
		out[i] = word(lap, i, me);
	MPI_Sendrecv(out, length, MPI_UNSIGNED, (me + 1) % size, 0, in, length, MPI_UNSIGNED, from,
		     0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < length; i++)
		wrong += in[i] != word(lap, i, from);
	return wrong;
}

int main(int argc, char **argv)
{
	long wrong = 0, all_wrong, lap;
	int size, finish = 0, laps;

	if (argc != 2 || chdir(argv[1]) < 0)
		errx(2, "usage: ring DIR");
	laps = open("laps", O_WRONLY | O_CREAT, 0644);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = checkpoint }, NULL);
	dprintf(create("pid"), "%d\n", getpid());

	for (lap = 1; !finish; lap++) {
		wrong += pass_message(lap, size);
		finish = me == 0 && access("finish", F_OK) == 0;
		MPI_Bcast(&finish, 1, MPI_INT, 0, MPI_COMM_WORLD);
		if (me == 0 && (lseek(laps, 0, SEEK_SET) < 0 || dprintf(laps, "%ld\n", lap) < 0))
			err(1, "laps");
		/* Leaves the guest's two cores to the scenario while the link is up. */
		usleep(50 * 1000);
	}
	MPI_Reduce(&wrong, &all_wrong, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
	if (me == 0)
		printf("%ld laps, %ld wrong words\n", lap - 1, all_wrong);
	return MPI_Finalize();
}
