psm-quiesced(8)

# NAME

psm-quiesced - stop PSM jobs while their InfiniBand or Omni-Path link is down

# SYNOPSIS

*psm-quiesced* [*--config* _FILE_] [*--check-config*]

# DESCRIPTION

*psm-quiesced* lets a job outlive a link outage that would have killed it. When a port leaves Active,
it stops the ranks on that port with SIGSTOP, and lets them run at intervals so that their own timeouts
still work. It keeps them stopped from just before their library would give up, and resumes them when
the port is Active again. *psm-quiesce.conf*(5) gives the timing for each library. One daemon runs on
each node, as root and in the foreground.

A _rank_ is a process that uses the fabric through PSM, PSM2, PSM3 or OPX. RANKS AND JOBS below says
how they are found, and which are left alone.

Before the daemon stops a rank, it lists it in a file called the _ledger_. The daemon resumes its
ranks when it exits, and after a crash the next daemon first resumes those in the ledger. THE KEEPER
below has the one exception.

If someone else stops a rank too, the daemon leaves it to them to resume. In a few narrow races it
cannot see their stop, and the rank then runs; _promises.md_ in the manual lists those.

# RANKS AND JOBS

*psm-quiesce ps* lists each process that has an RDMA device file open, with its library and its job,
and says why any of them is not treated as a rank.

## Libraries

The daemon goes by the device files that a process has open and by the files that it has mapped.
That a library is loaded proves little, since Open MPI and libfabric load several and use one.

*PSM1*
	The process has _/dev/ipath_ or _/dev/ipathN_ open.

*PSM2*
	It has _/dev/hfi1_N_ open, and either maps PSM2's shared memory or shows no sign of OPX.

*OPX*
	It maps OPX's shared memory, and has _/dev/hfi1_N_ or a uverbs file of the hfi2 driver open.
	A process with _/dev/hfi1_N_ open also counts as OPX while it could be using either OPX or PSM2,
	because the timing for OPX saves a PSM2 job too. It could be using either if it has loaded
	libfabric or MPI and maps neither library's memory, or if its mappings cannot be read.

*PSM3*
	It has a UD queue pair and maps PSM3's shared memory. Without that memory, it counts as PSM3 if
	its environment or its libraries show that the queue pair is PSM3's, and not UCX's or ofi_rxd's.

*PSM_QUIESCE* and *FI_OPX_LINK_DOWN_WAIT_TIME_MAX_SEC* are read from the environment that the rank
was started with. For a libfabric in the system's library directories, _/etc/libfabric.conf_ counts
too. OPX's variable is ignored if the name of libfabric's file shows a version before 2.1, as the
library then ignores it too.

## Jobs

A rank's job is read from its cgroup under Slurm, PBS, Torque, LSF and Flux. Under Slurm without
cgroups, it is the job of the *slurmstepd* above the rank.

Failing that, the job is read from the rank's environment, provided that the rank runs inside the
scheduler's own service, such as _pbs.service_. This works for Grid Engine too. The environment is not
believed if another user's process on the node has that job already. A rank with no known job is
protected all the same.

## Processes that are left alone

A process is _exempt_ if the settings list it, or if it is a system service. That is a process of a
system account in a systemd service, with no job in its cgroup or its environment. In the service of
a scheduler or of sshd, only root counts as a system account. Elsewhere the system accounts are the
UIDs below 1000, or below a lower *UID_MIN* in _/etc/login.defs_.

A process is _not protected_ if a stop would harm it, or if the daemon cannot tell what it is.
*status* and the metrics count these, and *hold* fails on them.

- Its parent would take a stop for an exit: a shell with job control, or any fish shell.
- Its parent would stop with it and never resume: *su*, *sudo*, *sg* and the like.
- It leads the foreground of a terminal, or a debugger is tracing it.
- It is over the limit of ranks.
- Reading it in _/proc_ has hung for half a second, or its queue pairs cannot be listed.

Only the rank's own parent matters. To protect a rank in the first two cases, put a shell between
them, as in *sh -c './program; exit'*.

# OPTIONS

*--config* _FILE_
	Read _FILE_ and _FILE.d/\*.conf_ in place of the installed settings. The hooks still read
	the installed ones.

*--check-config*
	Print the merged settings and exit. This needs no root.

*-h*, *--help*
	Print the usage.

*--version*
	Print the version.

# SIGNALS

*SIGHUP*
	Read the settings again. If they are refused, the old ones stay.

*SIGTERM*, *SIGINT*, *SIGQUIT*
	Resume every rank that can safely run, and exit. The next daemon takes up the holds and the cycle.

SIGTSTP is ignored, so that Ctrl-Z leaves no rank stopped.

# THE KEEPER

PSM2 and OPX abort if they run 70 s after they saw their link go down. From 10 s before that limit,
a stopped rank is therefore not resumed when the daemon exits, crashes, refuses its settings or is
replaced. The next daemon takes it over still stopped.

Until then a process named *psmq-keeper* looks after it. The keeper resumes the rank when its ports
are Active, at *release_after*, when its device vanishes, or when it is sent a signal to end. The keeper
exits when it has no rank left or a daemon starts. SIGTERM makes it resume its ranks at once, and so
does *psm-quiesce resume-all*.

# SERVICE

_psm-quiesced.service_ restarts the daemon when it crashes or hangs, and runs *psm-quiesce
resume-all* however it ended. The daemon can start while _/home_, _/var/tmp_ or other storage
hangs. The one exception is a hung mount under _/usr_, _/etc_ or _/boot_ that has a further mount
inside it; a node that could have one needs *ProtectSystem=no* in a drop-in. The unit allows the
network only so that NIS and LDAP can answer for *exempt_users*.

A daemon that freezes keeps its ranks stopped until the watchdog ends it, which takes at most 15 s.
If it is stuck inside a driver and cannot be killed, systemd waits for it first, and it takes at most
34 s, or 42 s with systemd 239.

# JOURNAL

Under systemd the daemon logs to the journal, and otherwise to standard error. Each transition is
one record, with a *PSMQ_EVENT* and a *MESSAGE_ID* that no release changes. A field that is null or
false is left out, and true is 1. *PSMQ_JOB* is repeated for each job concerned:

```
journalctl PSMQ_JOB=4711
journalctl PSMQ_EVENT=job-outage -o json
```

These are the events. Their fields are written here without the prefix *PSMQ\_*, and each *port-*
event has the field _PORT_.

*port-found*, *port-down*, *port-state*, *port-active*
	The daemon has begun to watch a port, or the port has left Active, changed state or come
	back. Each has _STATE_, and *port-active* also has the outage's _SECONDS_.

*port-bounce*
	_COUNT_ outages were over before they could be seen.

*port-stale-error*
	An error event came for a port that is Active.

*port-flapping*
	A port has reached *flap_limit*.

*port-degraded*
	A port's link is slower or narrower than it has been.

*port-cleared*
	A port has been cleared, or has been quiet for *flap_clear_after*.

*port-renamed*, *port-gone*
	A port's device has a new name, or the port is no longer watched because it has gone, has
	failed or is now ignored.

*stop*, *resume*, *released*
	_COUNT_ ranks were stopped, resumed, or left alone at *release_after*. _OBSERVED_ is set if
	no signal was sent, and _DRILL_ is set in a drill.

*yield*, *unconfirmed*, *refused*
	The daemon gave way to someone else's signal, or ranks did not obey its own, or the kernel
	refused to send it. The fields are the same, and the message has the first PIDs.

*hold*, *drill*, *release*, *mode*, *reload*, *reload-failed*
	An operator gave that command. A hold has _JOB_, _REASON_, _BY_ and _MAINTENANCE_.

*job-outage*
	One for each job when an outage, hold or drill ends: _JOB_, _PORT_, _START_ and _END_ in
	UTC, _CAUSE_ (*link*, *drill* or *hold*), _SECONDS_AFFECTED_, _SECONDS_STOPPED_ and _MODE_.
	In mode *observe* the seconds are those it would have been stopped. A change of mode ends
	the record and begins another; a restart does not.

*job-end*
	The epilog's account: _JOB_, _OUTAGES_, _HOLDS_, _DRILLS_, _SECONDS_AFFECTED_,
	_SECONDS_STOPPED_, _SECONDS_OBSERVED_. A job that had no outage, hold or drill gets this
	line in the journal, but none in *psm-quiesce events*.

*start*, *exit*
	The daemon has started, or is exiting.

# METRICS

_metrics.prom_ is for node_exporter's textfile collector. It is replaced after each change, and each
second during an outage or a hold, so its age says nothing about the daemon. Counters outlast a restart
and start again at boot. Drills are not counted. A series with *mode="observe"* counts what
enforcing would have done.

*psm_quiesce_up*
	1 while the daemon runs. It is 0, and the other series are stale, once the daemon has exited
	or failed to start. After a crash, the unit's *resume-all --unless-running* sets it to 0.

*psm_quiesce_mode*{mode}
	1 for the mode in force.

*psm_quiesce_port_state*{device,port,state}
	1 for the port's state. A port that was Active and has gone is *down* until it is cleared.

*psm_quiesce_port_seen_active*{device,port}
	1 if it has been Active since it was last cleared, in this boot or an earlier one.

*psm_quiesce_port_needed*{device,port}
	1 if *psm-quiesce check* needs the port; see *require* in *psm-quiesce.conf*(5).

*psm_quiesce_port_flapping*{device,port}
	1 from when it reaches *flap_limit* until *clear*, or until it has been quiet for
	*flap_clear_after*.

*psm_quiesce_port_degraded*{device,port}
	1 if its link is slower or narrower than it has been.

*psm_quiesce_port_down_seconds_total*{device,port}
	Time that it has spent in outages, the present one included.

*psm_quiesce_port_outages_total*{device,port,mode}
	Times it has left Active, bounces included.

*psm_quiesce_outage_duration_seconds*{mode}
	A histogram of the outages that have ended, bounces apart, with buckets at 1, 5, 13, 30,
	70, 120, 300, 900 and 3600.

*psm_quiesce_ranks*
	Ranks known.

*psm_quiesce_ranks_unprotected*
	PSM processes that an outage would not stop, or that one has failed to stop. *psm-quiesce
	ps* says why. Processes that the settings exempt, and system services, are not counted.

*psm_quiesce_devices_unprotected*
	Devices whose outages the daemon would not act on. *psm-quiesce status* names them.

*psm_quiesce_holds*, *psm_quiesce_maintenance*
	How many holds are in force, and 1 while one of them is for maintenance.

*psm_quiesce_ranks_stopped*{mode}
	Ranks stopped now.

*psm_quiesce_stopped_seconds_total*{mode,cause}
	Time for which a job had ranks stopped, summed over jobs, for *link* and for *hold*.

*psm_quiesce_job_outcomes_total*{mode,outcome}
	Jobs that *survived* an outage on this node, or *exited* while the link was down. They are
	counted when the outage ends. A job on many nodes counts on each that lost its link.

*psm_quiesce_record_behind*
	1 while the disk refuses the record of outages, or has not answered for 5 s.

# FILES

_/etc/psm-quiesce/psm-quiesce.conf_
	The settings; see *psm-quiesce.conf*(5).

_/run/psm-quiesce/ledger_
	The ranks, the holds and a mode set by command. Do not remove it while ranks are stopped.

_/run/psm-quiesce/history_, _/run/psm-quiesce/totals_
	The recent transitions, and the ports' counts with the jobs' accounts. A crash can lose the last
	second of an account.

_/var/lib/psm-quiesce_
	The record of outages, and what is remembered of the ports; see *psm-quiesce-record*(5).

_/run/psm-quiesce/metrics.prom_
	Readable by all.

_/run/psm-quiesce/control.sock_, _/run/psm-quiesce/public.sock_
	For *psm-quiesce*(8), run by root and by other users. The protocol is private.

# LIMITS

Past a limit the daemon refuses, says so, and goes on working.

- 16,384 ranks, 64 ports and 1 MiB of settings.
- 1,024 jobs, and 512 with ranks for any one user. The ranks of further jobs are protected as
  ranks of no known job.
- 256 holds on jobs, and 30 days for a hold or a drill.
- 127 bytes for a job's ID, as it is shown. A longer one is cut.
- 4,096 bytes and 2 s for a request. Each user other than root may have 8 connections. Once they
  have 128 between them, a user who has the most gives one up for each new one. Together those users
  get a tenth of the time of the thread that answers, and what one of them uses delays only that one.

Of the jobs that have no rank, the daemon remembers 256 whose epilog has not run yet, 256 whose
account has been logged, and 256 that a prolog has announced. Past that it forgets the oldest of
the same sort.

# EXAMPLES

Check the settings, and then put them in force:

```
psm-quiesced --check-config && psm-quiesce reload
```

List the outages of the last day, as the journal has them:

```
journalctl --since -1d PSMQ_EVENT=port-down PSMQ_EVENT=port-active
```

# EXIT STATUS

*0*
	A signal ended the daemon in good order, or *--check-config* found the settings sound.

*1*
	The daemon could not start, for instance because another is running, or its ledger was
	removed.

*2*
	A mistake on the command line.

*78*
	The settings were refused. The ranks in the ledger have been resumed, or left to a keeper.

# SEE ALSO

*psm-quiesce*(8), *psm-quiesce-slurm*(8), *psm-quiesce.conf*(5), *psm-quiesce-record*(5),
*psm-quiesce-routes*(1)
