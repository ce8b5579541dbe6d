/* net.h on MPI, whose errors are fatal by default. */
#include <mpi.h>

#include "net.h"

static MPI_Request pending[MAX_PENDING];
static int pending_count;

void net_open(int *rank, int *ranks)
{
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, rank);
	MPI_Comm_size(MPI_COMM_WORLD, ranks);
}

/* MPI connects when it chooses: in MPI_Init, or at the first message. */
void net_connect(void)
{
}

void net_receive(int from, void *buffer, size_t length, int tag)
{
	MPI_Irecv(buffer, (int)length, MPI_BYTE, from, tag, MPI_COMM_WORLD,
		  &pending[pending_count++]);
}

void net_send(int to, const void *buffer, size_t length, int tag)
{
	MPI_Isend(buffer, (int)length, MPI_BYTE, to, tag, MPI_COMM_WORLD,
		  &pending[pending_count++]);
}

void net_wait_all(void)
{
	/* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it sees one function at a time */
	MPI_Waitall(pending_count, pending, MPI_STATUSES_IGNORE);
	pending_count = 0;
}

void net_close(void)
{
	MPI_Finalize();
}
