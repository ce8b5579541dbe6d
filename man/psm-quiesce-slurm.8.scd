psm-quiesce-slurm(8)

# NAME

psm-quiesce-slurm - give Slurm jobs their lost time back, and hold them for work on a switch

# SYNOPSIS

*psm-quiesce-slurm watch*

*psm-quiesce-slurm maintenance* _NODES_ *--for* _SPAN_ [*--reason* _TEXT_] [*--dry-run*]

*psm-quiesce-slurm maintenance* _NODES_ *--end* [*--no-wait*]

_NODES_ is *--nodes* _LIST_ or *--switch* _NAME_.

# DESCRIPTION

Slurm counts the time for which *psm-quiesced*(8) pauses a job against that job's time limit. This
program makes up for it. It runs as root, and works through *squeue*, *scontrol*, *sinfo* and
*srun*, which must be on its *PATH*. It never signals a job itself.

# WATCH

_psm-quiesce-slurm.service_ runs *watch* on each compute node. It follows the node's daemon, and
does nothing while no job is losing time, or while the daemon is in observe mode. Either program may
be restarted at any moment. The keys named below are in the section *[slurm]* of
*psm-quiesce.conf*(5), and a change to them needs no reload.

## Credit

A job loses time from when a link that it uses goes down until that link is Active, and during a
hold or a drill. Time that several nodes lose together counts once. Within 11 s of the start of a
pause, the job's time limit is raised to cover the time lost and 60 s more, in whole minutes. It is
raised again each minute while the pause lasts. Unused credit counts toward the next pause. A
job gets at most *max_credit*, rounded down to whole minutes, over all its runs. Credit is never
taken back. A job that has no time limit is not given one.

Each task of an array is credited by itself. Every component of a heterogeneous job is credited
together. The limits of a job's steps are raised too, for up to 256 steps at a time.

## The line to the owner

When the pause is over, and if *notify* is on, one node has Slurm write a line to the job's standard
error, or to the terminal of *srun* or *salloc*. A job gets at most one line a minute. Slurm takes no
line for a suspended job, so that gets its line within two minutes of being resumed.

## Giving up

If *give_up_after* is set and a job's link has been down for that long, the node is drained and the
job is requeued. This does not happen while the job is held, and *give_up_after* is counted afresh
when the hold ends. A job that Slurm cannot requeue is never cancelled; it goes on waiting, and is
still credited. If *notify* is on, a job gets a line before it is requeued.

The drain's reason begins with "psm-quiesce: gave up on". A node that has a reason already keeps it.
The node is undrained once the port is Active and *psm-quiesce check* passes, unless its reason has
been changed or added to.

# MAINTENANCE

With *--for*, it does these steps in turn, and prints each:

. It reserves the nodes, so that no job starts on them. Running jobs and drains are left as they are.
. It lists the jobs that are on those nodes, and checks that a daemon answers on every node of those jobs.
. It credits each job with _SPAN_, up to *max_credit*, and warns of any job for which that is too little.
. It holds every rank on the reserved nodes. On a job's other nodes, it holds only that job.

Before it gives any credit, it fails if one of these nodes has ranks and is in observe mode, because
they could not be stopped. It warns if a node has a process or a device that is unprotected. It
also warns of a suspended job, because the hold fails on a rank that Slurm has frozen.

If a step fails or the command is interrupted, it releases what it held, deletes the reservation,
names the nodes at fault and exits with status 1. Credit that was given stays. It refuses jobs in a
partition with gang scheduling, since each time slice would break the hold.

While the hold lasts, *psm-quiesce check* does not fail the nodes for a link that is down, the
shipped alerts are quiet about their ports, and outages do not count toward *flap_limit*. The holds end
by themselves after _SPAN_ and the reservation 30 s later, whatever becomes of the command.

To extend the work, repeat the command with the same nodes; the new _SPAN_ runs from then, and
the jobs are credited with it on top of the time that they have lost. If that fails on some nodes,
the holds on the others are still extended, nothing is released, and the exit status is 1. Work on
other nodes may go on at the same time, but not on a set that overlaps this one.

With *--end*, it waits until the nodes' links are Active, and names the nodes that it is waiting for.
It then releases the nodes and their jobs, and deletes the reservation. Holds that were made on those
nodes or jobs by hand are released too. It gives up waiting when the reservation expires.

# OPTIONS

*--nodes* _LIST_
	Slurm's names for the nodes whose links will go down, such as *n[1-3],n7*.

*--switch* _NAME_
	All the nodes below this switch in *scontrol show topology*.

*--for* _SPAN_
	The longest that the work may take, such as *15min*. At most 30d. The jobs are credited with
	all of it, even if the work ends early.

*--reason* _TEXT_
	What *psm-quiesce status* shows on the nodes, to the jobs' owners as well. At most 127 bytes.

*--dry-run*
	With *--for*, lists the nodes, the jobs and the credit that each would get, and checks the
	daemons. It changes nothing, and fails if it finds that the work could not begin.

*--end*
	Ends the work on exactly these nodes.

*--no-wait*
	With *--end*, releases at once. On a link that is still down, the daemon then treats the ranks
	as in any outage.

*--config* _FILE_
	Reads these settings in place of the installed ones.

*--help*, *--version*
	Prints the usage or the version.

# THE RECORD

The record of a job's pauses is a JSON object under the name *psm-quiesce* in its *AdminComment*. If
the comment is a JSON object, the record becomes one of its members. If it is a JSON array, an object
that holds the record becomes its last element. If it is other text, the record follows it after a
space. Every byte that the site wrote is kept. A job whose comment has a member *psm-quiesce* of the
site's own is left alone and gets no credit. With *max_credit = 0s* and *notify = no*, no comment is
changed.

_paused_seconds_
	The time that this run has lost.

_credit_minutes_
	How far the limit has been raised, over all runs.

_run_
	How often the job had been requeued, if ever.

_spans_
	The start and end of each of the last 8 pauses, in Unix seconds.

_closed_until_, _told_until_, _nodes_, _steps_
	These are for the service's own use. In that order, they hold the end of the earlier pauses, the
	end of the last pause that the owner was told of, up to 4 nodes on which the pause still lasts,
	and each step's limit before it was credited.

# EXIT STATUS

0 on success, 1 on failure, and 2 for bad usage or settings that cannot be read.

# FILES

_/var/lib/psm-quiesce-slurm/drained_
	Names the port for which this node was given up, until it is back.

# SEE ALSO

*psm-quiesce*(8), *psm-quiesced*(8), *psm-quiesce.conf*(5), _/usr/share/doc/psm-quiesce/docs/slurm.md_
