/*
 * Ranks in a ring pass tagged messages on, about ten rounds a second, and check every byte.
 *
 * usage: job [-a] [-m MESSAGES] [-r ROUNDS] [-p PAUSE_MS] [-w SECONDS] [SIZE...]
 *
 * A round has MESSAGES messages of the next SIZE, and then a pause. The job ends after ROUNDS, or
 * when told to, and then needs SECONDS more of running time before it closes the library. With -a,
 * each of an even number of ranks first meets one neighbour, so that only the other is new to it.
 *
 * Files in the working directory steer it:
 *   unconnected   while it exists, the ranks do not connect or send
 *   computing     while it exists, rank 0 makes no library call
 *   finish        once it exists, rank 0 announces the last round
 *   rounds        written by rank 0: how many it has done
 */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net.h"

enum {
	TICK_USEC = 100000,
	ROUNDS_UNTIL_RUNNING = 6,
};

static int rank, ranks, messages = 1, pause_ms = 100, work_seconds;
static bool acquaint;
static uint32_t total_rounds = UINT32_MAX;
static char *const *sizes = (char *[]){ "8", "200", "3000", "8000", "100000" };
static int size_count = 5;

static bool exists(const char *name)
{
	return access(name, F_OK) == 0;
}

static void wait_while(const char *name)
{
	while (exists(name))
		usleep(TICK_USEC);
}

static void fill(uint8_t *buffer, size_t length, int sender, uint32_t round)
{
	uint32_t x = round * MAX_RANKS + sender;

	for (size_t i = 0; i < length; i++) {
		x = x * 1664525 + 1013904223;
		buffer[i] = x >> 24;
	}
}

/* Also passes on the number of rounds in all, which thus moves one rank in each round. */
static void exchange(int previous, int next, uint32_t round)
{
	size_t size = atoi(sizes[round % size_count]);
	size_t length = messages * size;
	uint8_t *out = malloc(length), *in = calloc(1, length);
	uint32_t their_total;

	if (!out || !in)
		err(1, "%zu bytes", length);
	fill(out, length, rank, round);
	net_receive(previous, &their_total, sizeof(their_total), messages);
	for (int m = 0; m < messages; m++)
		net_receive(previous, in + m * size, size, m);
	net_send(next, &total_rounds, sizeof(total_rounds), messages);
	for (int m = 0; m < messages; m++)
		net_send(next, out + m * size, size, m);
	net_wait_all();

	fill(out, length, previous, round);
	if (memcmp(in, out, length) != 0)
		errx(3, "rank %d: WRONG DATA in round %u", rank, round);
	if (their_total < total_rounds)
		total_rounds = their_total;
	free(in);
	free(out);
}

/* Rank 0's part between two rounds. */
static void lead(uint32_t rounds_done)
{
	int fd = open("rounds", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	if (fd < 0 || dprintf(fd, "%u\n", rounds_done) < 0 || close(fd) < 0)
		err(1, "rounds");
	wait_while("computing");
	if (exists("finish") && rounds_done + ranks < total_rounds)
		total_rounds = rounds_done + ranks;
}

static void read_arguments(int argc, char **argv)
{
	for (int option; (option = getopt(argc, argv, "am:r:p:w:")) != -1;) {
		if (option == 'a')
			acquaint = true;
		else if (option == 'm')
			messages = atoi(optarg);
		else if (option == 'r')
			total_rounds = atoi(optarg);
		else if (option == 'p')
			pause_ms = atoi(optarg);
		else if (option == 'w')
			work_seconds = atoi(optarg);
		else
			exit(2);
	}
	if (messages < 1 || 2 * (messages + 1) > MAX_PENDING)
		errx(2, "a round has from 1 to %d messages", MAX_PENDING / 2 - 1);
	if (optind < argc) {
		sizes = argv + optind;
		size_count = argc - optind;
	}
}

int main(int argc, char **argv)
{
	uint32_t round = 0;

	read_arguments(argc, argv);
	setlinebuf(stdout);
	net_open(&rank, &ranks);
	if (acquaint)
		exchange(rank ^ 1, rank ^ 1, 0);
	printf("rank %d: open\n", rank);
	wait_while("unconnected");
	net_connect();
	while (round < total_rounds) {
		exchange((rank + ranks - 1) % ranks, (rank + 1) % ranks, round);
		if (++round == ROUNDS_UNTIL_RUNNING)
			printf("rank %d: running\n", rank);
		if (pause_ms)
			usleep(pause_ms * 1000);
		if (rank == 0)
			lead(round);
	}
	/* In ticks, so that time spent stopped does not count. */
	for (int tick = 0; tick < work_seconds * (1000000 / TICK_USEC); tick++)
		usleep(TICK_USEC);
	net_close();
	printf("rank %d: right data in %u rounds\n", rank, round);
	return 0;
}
