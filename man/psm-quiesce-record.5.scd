psm-quiesce-record(5)

# NAME

psm-quiesce-record - the record of outages, and the report that is made from it

# DESCRIPTION

*psm-quiesced*(8) writes a line of JSON for each outage, bounce, hold and drill. The record outlasts
reboots. *psm-quiesce outages* prints it, and *psm-quiesce report* sums it up for a node or a fleet:

```
clush -a psm-quiesce outages --json >fleet.txt 2>&1
psm-quiesce report --since 30d --topology links.txt fleet.txt
```

# AN OUTAGE

Later releases may add members. They raise _format_ only if a member changes its meaning, and a
reader leaves out, and counts, the lines of a format that it does not know.

_format_
	1.

_node_, _port_, _guid_
	The host's name, and the port with its GUID. A hold has no port.

_start_, _seconds_
	When it began, in UTC, and how long it lasted.

_cause_
	*link* for an outage, *bounce* for outages that were over before they could be seen,
	*hold*, or *drill*. A bounce also has a _count_. If only the port's counter saw it, it may
	have been up to _seconds_uncertain_ before _start_. A hold may have a _reason_, and a hold or
	a drill for one job has _only_job_.

_mode_
	The mode when it began.

_end_
	*over* if its end was seen, or *ongoing* if it has not ended yet. It is *reboot* if a reboot
	cut it short, *gone* if the device went away, and *unknown* if it ended while no daemon ran.
	In those cases _seconds_ is the length until it was last seen. After a power cut that can
	be short by about 5 s, or by a tenth if that is more.

_planned_
	True for a hold or a drill, and for a link that dropped while a hold was in force.

_rate_before_, _rate_after_
	The link's rate as the kernel gives it, or null if it is not known.

_jobs_
	The jobs that had ranks on the port, up to 1,024. If there were more, _jobs_left_out_ is true.
	A job that began during the outage, and ran on another port, is not among them.

Each job has these members:

_job_, _uid_, _library_, _ranks_
	Its ID, its owner, its library, and how many ranks it had on this node. The ID is null for
	ranks of no known job, and the owner is null if those belong to several users.

_nodes_
	The size of the whole job, as Slurm, Torque or Flux gives it in the ranks' environment.
	Otherwise it is null. The job's owner can set that to anything.

_seconds_before_
	How long its oldest rank had run.

_seconds_affected_, _seconds_stopped_, _seconds_observed_
	How long it was in the outage, how long it was stopped, and how long it would have been
	stopped while the mode was *observe*.

_outcome_
	*survived* if it still had ranks here at the end, and *exited* if its last rank went before
	that. It is null until that is known, and stays null if the job became exempt, if the device
	went away, or if both the job and the outage ended while no daemon ran.

# THE REPORT

## Its input

The report reads bare lines, and the output of *clush*, *pdsh* and *dshbak* in their usual forms.
Gather their standard error too. The report can then name the nodes that gave nothing and those
that were cut off, and tell them from nodes that had no outage. It counts bad lines, names the first
100, and goes on without them. It exits with status 2 if it could read nothing, or at a line of more
than 1 MiB.

An outage that was gathered twice counts once, so files from different days may be given together.
That is also the way to keep the record of diskless nodes, which lose theirs at each boot.

*--topology* takes the output of *ibnetdiscover*, OpenSM's subnet list, or the output of Omni-Path's
*opaextractsellinks*, of up to 64 MiB. A port is found by its GUID, or else by a description of the
form "_host_ _device_". A link that was down when the dump was made is not in it.

## Its method

Holds, drills and outages that began during a hold are left out.

Outages that begin within 5 s of each other on enough nodes are one shared outage, and no cable is
blamed for them. Three nodes are enough, unless the fleet has so many outages that three would
coincide by chance; then more are needed. The nodes' clocks must therefore agree.

A job's cost in node-hours is its size times the time that it waited. If it exited, the time that it
had run is added, which is too much for a job that writes checkpoints. Its size is _nodes_, or the
number of nodes that recorded it if that is more. A job that was in one outage on many nodes counts
once. Jobs are told apart by their IDs, so give the report one cluster at a time.

Cables are ranked by node-hours, then by jobs that exited, and then by outages.

A job counts as saved if it uses PSM2 or OPX, was stopped, and survived more than 70 s without its
link. In mode *observe*, enforcing would have covered such a job if it exited 60 s or more into an
outage that lasted from 70 s to 15 minutes. Those are the limits of the libraries and the default
*release_after*. An exit is evidence and not proof, since the job may have finished or been cancelled.

## Its JSON

_first_, _last_, _nodes_, _outages_, _planned_, _end_unseen_
	The starts of the first and the last record, the nodes that have records, the outages and
	bounces, the records left out as planned, and the outages whose end was not seen.

_ports_
	The cables, worst first: _node_, _port_, _guid_, _switch_, _switch_guid_, _switch_port_, the
	start of the _last_ outage, and the costs. The costs are _outages_, _node_hours_, _jobs_,
	_jobs_exited_, _seconds_down_, _seconds_longest_, and how often the link _came_back_slower_.

_shared_, _nodes_for_shared_
	The shared outages, and how many nodes made one. Each has its _start_, its number of _nodes_,
	the first 100 _node_names_, the costs, and _switches_ with _switch_, _switch_guid_ and _ports_.

_lengths_
	The histogram: _seconds_up_to_, which is null in the last row, and _outages_.

_jobs_
	How many were _affected_, and how many _exited_. Of those _enforced_: _saved_,
	_exited_enforced_ and _node_hours_stopped_. Of those _observed_: _coverable_ with their
	_node_hours_coverable_, the other exits as _exited_observed_, and _node_hours_observed_.

_input_
	The number of _records_, of those _repeated_, and of _nodes_answered_. _gave_nothing_ and
	_incomplete_ list each _node_ with its _problem_. _bad_line_count_ counts the bad lines, and
	_bad_lines_ has the _file_, _line_, _node_ and _problem_ of the first.

# FILES

These are in _/var/lib/psm-quiesce_. Removing the package keeps them, and purging it removes them.

_outages/_, _outages.old/_
	The outages that are over. When the first directory reaches 32 MiB it replaces the second.
	So the record takes about 64 MiB at most, and holds at least the last 25,000 outages that
	had one job each. If a crash leaves a line incomplete, only that line is lost.

_ongoing/_
	The outages in progress. The next daemon moves those that a reboot cut short to _outages/_.

_ports.json_
	Each port's GUID, its best rate, and whether it has been Active.

Each of the three directories has _all.jsonl_, which only root can read, and _public.jsonl_, which has
no jobs. Each user who had a job in an outage also has a file there with that user's jobs alone. An ACL
lets the user read it, so on a file system without POSIX ACLs only root can see jobs.

A worker thread does the writing, so a disk that is hung or full delays no stop and no resume. Up to
2 MiB of lines, which is about 4,000 outages, wait in memory and in _/run/psm-quiesce_ until the disk
is back. Meanwhile *psm-quiesce status* has a warning. Outages past that limit are counted and lost.

A local disk that hangs can keep that thread from ending when the daemon does. The next daemon still
starts, but only after systemd has given up waiting for the thread. That can take a minute after
*kill -9*.

# SEE ALSO

*psm-quiesce*(8), *psm-quiesced*(8)
