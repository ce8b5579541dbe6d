psm-quiesce(8)

# NAME

psm-quiesce - inspect and control psm-quiesced

# SYNOPSIS

*psm-quiesce* _COMMAND_ [*--json*]

# DESCRIPTION

*psm-quiesce* talks to the *psm-quiesced*(8) of this node, and every call has a deadline. Apart from
*status*, *ps*, *events*, *job*, *outages* and *report*, each command prints at most one line, so that
*clush -b* can merge the answers of many nodes.

Users other than root may run *status*, *ps*, *events*, *job*, *outages*, *report*, *check* and
*wait-active*, and show the *mode*. They see the ports, the counts, and their own jobs and processes.

A _PORT_ is *hfi1_0:1*, or *hfi1_0* for all its ports. A _SPAN_ is like *30s*, *1.5h* or *1min30s*.
An _ID_ is a job's ID as *status* shows it, or its SLUID. In process names and job IDs, a backslash
and each byte that is not printable UTF-8 are shown as *\\xNN*, in JSON too. Times are in UTC, except
that the tables of *outages* and *report* are in local time.

_WHEN_ is a _SPAN_ before now, *today*, *yesterday*, a date like *2027-01-02*, or a time like
*"2027-01-02 14:03"*. It is in local time unless it has seconds and a zone.

# COMMANDS

*status* [*--brief*]
	Shows the mode, the holds, the ports and the jobs, and what happens next to each job. It
	names whatever the daemon cannot protect, and ends with a timeline of the last outage,
	hold or drill. With *--brief* it prints one line.

*ps* [_PID_]
	Searches _/proc_, and lists each process that has an RDMA device file open. It shows each
	rank's state, and says why any other process is not a rank. It fails if _PID_ is not listed.

*events* [*--job* _ID_]
	Lists up to 1,000 recent events, such as a port going down or ranks being stopped, oldest
	first. When the list is full, the oldest event of the most numerous kind is dropped, so that
	the start of a long outage stays in it. The list outlasts a restart of the daemon, but not a
	reboot.

*job* _ID_
	Shows when the job was affected on this node, why, and for how long it was stopped. It
	changes nothing, and fails if the job is not known here. The last 32 intervals are listed.

*outages* [*--since* _WHEN_] [*--port* _PORT_] [*--job* _ID_]
	Lists this node's record of outages, bounces, holds and drills, oldest first, with what
	became of each job. The record outlasts reboots, and reading it needs no daemon. *--since*
	keeps those that lasted until _WHEN_ or later. *--job* keeps those that the job was in, and
	leaves the other jobs out. The record has a job's SLUID only if no hook paired it with an ID.

*report* [*--since* _WHEN_] [*--topology* _FILE_] [_FILE_...]
	Ranks the cables by what they have cost, names the outages that hit many nodes at once,
	and says what enforcing has saved or would have. It reads this node's record, or else
	files that hold the output of *outages --json* from many nodes. The name *-* is standard
	input. See *psm-quiesce-record*(5).

*check* [*--strict*] [*--config* _FILE_]
	Fails if a required port is not Active, is missing, has flapped, runs slower or narrower
	than it has before, or lacks its files in _/dev_. The last two tests leave out Ethernet
	ports and virtual functions. It names the likely cause. *require* in *psm-quiesce.conf*(5)
	says which ports are required. When root runs it, the daemon also reads the counter
	*link_downed*, which shows the bounces of an idle node. While the node is in maintenance,
	a port that is down or missing does not fail the check.

	If no daemon answers within 2 s, it says so and judges by sysfs and the settings, which
	_FILE_ may name. For root it also uses what the last daemon knew of the ports, so a port
	that flapped still fails. With *--strict*, it also fails if no daemon answers, or if there
	is a device whose jobs the daemon cannot protect.

*clear* _PORT_
	Forgets that a port has flapped, how many outages it has had, that it was once Active, and
	that it was once faster. Run it after a repair, after taking a port out of use, or after
	moving it to a slower switch. The record of outages is not changed.

*wait-active* [_PORT_] *--timeout* _SPAN_ [*--config* _FILE_]
	Returns as soon as _PORT_, or else the required ports, are Active. It needs no daemon.

*hold* *--for* _SPAN_ [*--job* _ID_] [*--reason* _TEXT_] [*--maintenance*] [*--if-present*]
	Stops the ranks of the node or of one job for at most 30d, whatever the ports do. It
	succeeds only when every rank asked for has stopped, and a search has then found no more.
	Otherwise it names the processes that still run and fails, but the hold stays in force.

	With *--job* it also fails if a rank whose job is not known may belong to that job, or if
	all of the job's PSM processes are exempt. If the job has no process here and no prolog has
	announced it, nothing is held and the command fails, so a mistyped ID cannot pass.
	*--if-present* accepts such a job, and holds its ranks if any start.

	There can be one hold for the node and one for each job. Repeating *hold* sets a new end for
	it. Ranks that start during a hold are stopped too, and a hold outlasts a restart of the
	daemon. Exempt processes are not stopped. In mode *observe* no process is, so the command fails
	if it finds a rank to hold. The scheduler counts the time against the job's time limit.

	*status* and the journal show the _TEXT_, of up to 127 bytes, and who ordered the hold. That
	name is taken from *SUDO_USER* or *LOGNAME*. While a hold with *--maintenance* lasts, a port
	that is down neither fails *check* nor raises the shipped alerts.

*release* [*--job* _ID_ | *--all*]
	Ends the node's hold and every drill. With *--job* it ends that job's hold and drills, and
	with *--all* every hold and drill. Ranks that still wait for a port go on with their cycle.
	It is no failure if there was nothing to end.

*drill* _PORT_ *--for* _SPAN_ [*--job* _ID_]
	Treats an Active port as down, for the node or for one job. The ranks really stop; the
	link is not touched. A drill is marked as one wherever it is shown, and is not counted in
	the metrics. A real outage or a restart ends it.

	No library aborts in a drill. With the default settings an OPX rank therefore stops at once,
	and ranks go on stopping and running by turns after 60 s.

*mode* [*enforce*|*observe*|*default*]
	Shows or sets the mode. *observe* resumes every rank at once, and signals none after that.
	A mode that is set in this way overrides the settings, even after a reload or a restart of the
	daemon. *default* or a reboot returns to the mode in the settings.

*reload*
	Has the daemon read its settings again. If they are refused, the old ones stay.

*resume-all* [*--unless-running* | *--every-rank*]
	Ends every hold and drill and resumes every rank; those in an outage are left alone until
	their ports have been Active again. If the daemon is dead, or silent for 3 s, it resumes
	the ranks in the ledger. The holds are not ended in that case, and the next daemon takes
	them up again.

	With *--unless-running*, which the unit uses, it does nothing if a daemon answers.
	Otherwise it resumes all ranks but those that their library would abort if they ran. A keeper
	looks after those; see *psm-quiesced*(8).

	With *--every-rank* it goes on to search _/proc_, and resumes every rank that it finds
	stopped, even one that someone else has suspended. This needs neither the daemon nor the
	ledger, so use it when the ledger has been damaged, moved or removed.

*job-start* _ID_ [*--sluid* _SLUID_]
	Begins the job's account, and pairs its ID with the SLUID that names its cgroup from
	Slurm 26.05 on.

*job-end* _ID_ [*--sluid* _SLUID_]
	Ends the job's hold and drills, and logs and prints its outages and time stopped. Like
	*job-start* it fails without a daemon, so have a scheduler call the hooks below, which do not.

# OPTIONS

*--json*
	Print one JSON object on one line; for *events* and *outages*, one for each item.
	When a command cannot be carried out, there is only a message on standard error.

*-h*, *--help*
	List the commands, or show the usage of one.

*--version*
	Print the version.

Colour is used only on a terminal, and not if *NO_COLOR* is set.

# JSON

This section lists the members of each command's object, and EXAMPLES shows some. Later releases
may add members. A _job_ is null for the node, and for ranks of no known job.

*status*
	_version_, _mode_, _mode_from_ (*settings* or *command*), _maintenance_, _ranks_known_,
	_ranks_stopped_, _ranks_unprotected_, _unprotected_ (a sentence for each device that the
	daemon cannot protect), _warnings_, the settings _require_ and _ignore_, and _missing_, the
	ports that were Active and have gone.

	_ports_: _device_, _port_, _state_ (*active*, *down*, *init* or *armed*), _seconds_ since
	it was seen to enter or leave Active, _outages_ (bounces included), _flapping_,
	_seen_active_, _used_ (by a rank, since boot or *clear*), _incidental_ (an Ethernet port or
	a virtual function beside the node's fabric), _rate_, _best_rate_, _degraded_, _ranks_,
	_drill_, and during one _drill_seconds_left_.

	_jobs_: _job_, _ranks_, _stopped_, _library_, _policy_ (*site*, or what the job asked for:
	*off*, *cycle* or *hold*), _state_, _cause_ (*link*, *drill*, *hold* or null),
	_waiting_for_, and _next_. That is null, or has _seconds_ and an _action_: *stop*, *resume*,
	*release*, *hold-ends*, *drill-ends* or *grace-ends*. The action *release* means that
	*release_after* passes, and the daemon leaves the rank alone.

	_ranks_: _pid_, _job_, _stopped_.

	_holds_: _job_, _seconds_left_, _reason_, _by_, _maintenance_.

	_timeline_: at most 12 events. If there were more, _timeline_omitted_ counts those that were
	left out, and the first event after them has _after_gap_.

*ps*
	Each of _processes_ has _pid_, _uid_, _name_, _job_, _node_ (its device file), _library_,
	_ports_, _rank_ and _stopped_. A rank also has _policy_, _state_, _cause_ and _next_, as in
	*status*, and any other process has a _reason_. _swept_ says that the search finished; if
	it did not, *ps* fails.

*events*
	_time_, _event_, _message_, the number of the _outage_ whose timeline it is in, and the
	fields in *psm-quiesced*(8), in lower case and without the prefix. An event that can touch
	several jobs lists them in _jobs_.

*outages*, *report*
	See *psm-quiesce-record*(5).

*check*, *wait-active*
	_healthy_, _message_, _daemon_ (whether it was consulted), _maintenance_, _unprotected_ (a
	sentence for each device that the daemon cannot protect), and _ports_: _name_, _state_
	(which may be *missing*), _problem_.

*hold*
	_job_, _seconds_, _mode_, _stopped_, _swept_ (the search for further ranks finished), and
	_left_running_: _pid_, _name_, _reason_.

*release*
	_resumed_, _still_stopped_ (on the whole node), _holds_, _ended_hold_, _ended_drill_.

*resume-all*
	_resumed_, _still_stopped_. From the daemon, _holds_; from the ledger, _theirs_, _damaged_,
	_hold_kept_, and _kept_ for the ranks that were left to a keeper.

*drill*
	_drill_, _ports_, _ranks_, _mode_.

*clear*
	_ports_.

*mode*, *reload*
	_mode_, _mode_from_.

*job-start*
	_job_.

*job-end*
	_job_, _message_, _outages_, _holds_, _drills_, _seconds_affected_ (by outages),
	_seconds_stopped_ (for any cause), and _seconds_observed_, which is how
	long enforcing would have stopped it while the mode was *observe*.

*job*
	The members of *job-end*, and _sluid_, _uid_ (of its ranks), _ended_ and _intervals_.
	Each interval has _cause_, _port_, _start_ and _end_ in Unix seconds, _observed_, _maintenance_
	and _seconds_stopped_. Its _end_ is null while it lasts.

A rank is in one of the states below. If a job's ranks are in different states, the job is shown in
the one that comes last in this list.

[[ *running*
:[ not affected
|  *suspended*
:  stopped or frozen by someone else, such as the scheduler
|  *left-running*
:  affected, but its library or its policy calls for no stop yet
|  *released*
:  left alone until its ports are Active again
|  *run-period*
:  between two stops
|  *grace*
:  woken by someone else, and left running for *wake_grace*
|  *theirs*
:  stopped by someone else, who must resume it
|  *unstoppable*
:  should be stopped, and cannot be
|  *would-stop*
:  not stopped, because the mode is *observe*
|  *stopped*
:  stopped by the daemon

# HOOKS

The hooks are in _/usr/libexec/psm-quiesce_, and do what *job-start* and *job-end* do. Ranks are
protected without them.

*slurm-prolog*, *slurm-epilog*
	For *Prolog=* and *Epilog=*. They read *SLURM_JOB_ID* and *SLURM_JOB_SLUID*.

*pbs-prologue*, *pbs-epilogue*
	For _mom_priv/prologue_ and _epilogue_. The first argument is the job's ID, so they also
	serve Torque, and Flux as *pbs-epilogue "$FLUX_JOB_ID"*.

	OpenPBS skips the epilogue file if any *execjob_epilogue* hook is enabled, as its cgroup
	hook is, and likewise the prologue file for *execjob_prologue*. Such a site runs the two
	programs from the PBS hook in _/usr/share/psm-quiesce/pbs-hook.py_, which says how to
	install it.

They print nothing and exit 0 within 2 s, even if the daemon is absent or frozen or the settings are
broken. Two settings in *psm-quiesce.conf*(5) change that for a prolog. With *prolog_wait* it waits for the
required ports. With *prolog_fail*, if *check* would then fail, it prints why and exits 1 for Slurm,
which drains the node, or 2 for PBS, which requeues a batch job and aborts an interactive one.

# EXAMPLES

See which processes the daemon takes for ranks:

```
# psm-quiesce ps
PID  UID   NAME  JOB   LIBRARY  POLICY  PORTS     VERDICT        NEXT
36   1000  rank  4711  PSM2     site    hfi1_0:1  rank, running
39   1000  rank  4711  PSM2     site    hfi1_0:1  rank, running
```

Hold a job for planned work, and release it:

```
# psm-quiesce hold --job 4711 --for 10min --reason 'leaf 3 firmware'
2 ranks stopped; holding job 4711 for 10min
# psm-quiesce release --job 4711
Hold ended; 2 ranks resumed
```

A script can read the same result as JSON:

```
# psm-quiesce hold --job 4711 --for 10min --json
{"job":"4711","seconds":600.0,"stopped":2,"left_running":[],"swept":true,"mode":"enforce"}
```

During an outage, check the node and ask what happens next to its jobs:

```
# psm-quiesce check
FAIL: hfi1_0:1 is down (Polling): check the cable and the switch port
# psm-quiesce status --json | jq -c '.jobs[] | {job, state, next}'
{"job":"4711","state":"stopped","next":{"action":"resume","seconds":10.974}}
```

Afterwards, the job's owner can see what it lost:

```
$ psm-quiesce job 4711
Job 4711 so far: 1 outage lasting 2.0 s, holds 1, drills 0, stopped 2.4 s

FROM                  CAUSE  PORT      LASTED  STOPPED
2027-01-04T14:22:19Z  hold   -         0.3 s   0.3 s
2027-01-04T14:22:20Z  link   hfi1_0:1  2.0 s   2.0 s
```

# EXIT STATUS

*0*
	Success, or healthy.

*1*
	Failure, or unhealthy.

*2*
	A mistake on the command line, or a _FILE_ that cannot be read.

# FILES

_/usr/share/psm-quiesce_ has examples. _psm-quiesce.nhc_ is a check for NHC, and _nhc.conf_ has its
line. _health-check_ is a *HealthCheckProgram* for Slurm. _alerts.yml_ has rules for Prometheus, and
_grafana.json_ is a dashboard.

# SEE ALSO

*psm-quiesced*(8), *psm-quiesce-slurm*(8), *psm-quiesce.conf*(5), *psm-quiesce-record*(5),
*psm-quiesce-routes*(1)
