psm-quiesce.conf(5)

# NAME

psm-quiesce.conf - settings for psm-quiesced and psm-quiesce

# SYNOPSIS

_/etc/psm-quiesce/psm-quiesce.conf_++
_/etc/psm-quiesce/psm-quiesce.conf.d/\*.conf_

# DESCRIPTION

No setting is needed, and neither file has to exist. A file named with *--config* _FILE_ must
exist; its drop-ins are in _FILE.d_.

The main file is read first, then the drop-ins in the byte order of their names. A later file's
key replaces an earlier one's. That holds for lists too, and an empty value empties a list. Hidden
files and names that do not end in _.conf_ are skipped. A link to _/dev/null_ is an empty file.

*psm-quiesced --check-config* prints the merged settings and needs no root. *psm-quiesce reload* or
SIGHUP applies them.

# SYNTAX

A file is UTF-8 text with *[section]* headings and *key = value* lines. Each key must be under its
own heading, in drop-ins too. A value is on one line, of any length, and may be in single or double
quotes. A comment starts with *#* or *;*, on its own line or after a value.

Letter case matters only in the names of devices, users, commands and cgroups. Indents, line ends
(LF, CRLF or CR), byte order marks, no-break spaces and curly quotes make no difference.

_SPAN_
	Numbers with units: *13s*, *13 s*, *1.5s*, *1min 30s*. The units are *us*, *ms*, *s*, *min*
	(or *m*), *h* and *d*, which may be spelled out. Only *0* needs no unit.

_LIST_
	Items separated by commas or spaces. In *[processes]*, quote an item that holds a space,
	*#* or *;*: *"a b"* is one item. A comma separates items even inside quotes, and no item
	there can hold *=*; in a pattern, match either with *?*. Put a space before a comment that
	follows a list.

_PORT_
	A device and a port number, like *hfi1_0:1*, or a device alone for all its ports. Devices
	are named as in _/sys/class/infiniband_. One that the node does not have is not an error
	here, so that one file can serve different nodes.

# [quiesce]

A _rank_ is a process that uses PSM; see *psm-quiesced*(8).

*mode* = *enforce* | *observe*
	With *observe*, the daemon logs and counts what it would do, and signals nothing.
	*psm-quiesce mode* overrides this key. Default: *enforce*.

*stop_after* = _SPAN_ | *auto*
	How long after a port leaves Active its ranks are first stopped. From 0 to 7d. Default:
	*auto*.

*interval* = _SPAN_ | *auto*
	How long each stop lasts while a port is not Active. From 10ms to 1h. Default: *auto*.

*run_interval* = _SPAN_ | *auto*
	How long ranks run between two stops. If it is empty or *auto*, they run for as long as a
	stop lasts. From 10ms to 1h. Default: empty.

*hold_after* = _SPAN_ | *auto* | *never*
	From this far into an outage, ranks stay stopped: there are no more run periods, and one in
	progress ends. With
	*never*, ranks alternate until the port is Active. A span must be shorter than
	*release_after*, or it could never take effect. From 0 to 7d. Default: *auto*.

*release_after* = _SPAN_ | *never*
	From this far into an outage, ranks are resumed and left alone until the port has been
	Active again. A PSM2 or OPX job then fails, and so frees its nodes. With *never*, the daemon
	goes on for as long as the port is down. From 10ms to 7d. Default: *15min*.

*wake_grace* = _SPAN_
	How long a rank is left running after someone else resumed it, or after it was woken to
	take a signal such as SIGTERM, so that a cancelled job can write its checkpoint. Unless the
	rank was told to end, this is cut short before its library's limit. From 0 to 1d. Default: *60s*.

*job_policies* = _LIST_ of *off*, *cycle* and *hold*
	The policies that a job may ask for by setting *PSM_QUIESCE* in the environment of its
	ranks. With *off* an outage does not stop it, with *cycle* it alternates until the port is
	Active, and with *hold* it has no run periods. A job that asks for anything else gets the
	site's policy, and *psm-quiesce hold* stops a job whatever it asked for. An empty list gives
	jobs no choice. Default: *off, cycle, hold*.

# [psm1], [psm2], [opx] AND [psm3]

The libraries react differently to a dead link and to a stop, so *auto* takes a value that suits the
library of each rank:

[[ *Library*
:- *stop_after*
:- *interval*
:- *hold_after*
|  PSM1
:  0s
:  13s
:  never
|  PSM2
:  0s
:  13s
:  60s
|  PSM2 under libfabric
:  0s
:  3s
:  never
|  OPX
:  60s
:  13s
:  60s
|  PSM3
:  0s
:  8s
:  never

PSM1 has no known limit. PSM2 aborts if it is running 70 s after it saw the link go down, so it
stays stopped from 60 s on.

OPX has the same limit, but it never sends again if it is stopped before
it has seen the link down. It is therefore left running until 10 s before its limit, and then stays
stopped. A rank that has been computing, and has not looked at its link by then, runs on until it
has. If a job sets *FI_OPX_LINK_DOWN_WAIT_TIME_MAX_SEC*, that is taken as its limit.

A PSM3 connection fails after 10 s of silence, so its stops are shorter than that. A PSM3 rank with
*PSM3_RCVTHREAD=0* answers a connection only when it next calls the library, so any stop could use up
the rest of those 10 s. It is not stopped, unless *stop_after*, *interval* or *hold_after* is set.

If the daemon's poll finds that a link is down before the driver announces it, the daemon waits up to
5 s for the driver before it first stops a PSM2 rank. Until then, PSM2 may take the link
for Active, and a send does no harm. A stop could put that send off until a run period, where it could
be fatal. The daemon does not wait if *stop_after* is set, or if no run period is to come.

libfabric's psm2 provider gives a connection only 5 s, and does not abort at 70 s. A rank is known
to use it if it has loaded Open MPI's ofi component or Intel MPI's psm2 provider. Any other PSM2
rank that has loaded libfabric, but not Open MPI's psm2 component, may use it: its stops last 3 s,
and it stays stopped from 60 s on. *[psm2]* applies to all of these.

A span that you set is obeyed, even where it goes against these reasons. In *[quiesce]* it applies
to every library. Each of these four sections takes *stop_after*, *interval*, *run_interval*,
*hold_after* and *release_after* for that library alone, and wins over *[quiesce]* whichever file it
is in. A key that is absent or empty there has the value from *[quiesce]*.

# [ports]

*poll_interval* = _SPAN_ | *never*
	How often the state of the ports is read, because hfi1 can report a lost link late or not
	at all. With *never*, only an event starts an outage; during one the ports that ranks
	use are always polled. From 10ms to 1h. Default: *250ms*.

*ignore* = _LIST_ of _PORT_
	Ports whose state stops nobody. Default: empty.

*require* = _LIST_ of _PORT_
	The ports that *psm-quiesce check* and *wait-active* need. By default they need the ports
	that have been Active, and at least one port of the node's fabric. The fabric
	is the first of these that the node has and that is not in *ignore*: Omni-Path or True
	Scale, InfiniBand, Ethernet (RoCE), virtual functions. An Ethernet port or a virtual
	function that is not the fabric is needed only once a rank has used it.

	An Omni-Path, True Scale or InfiniBand port that has been Active is still needed after a
	reboot, until *psm-quiesce clear*. It is known by its GUID, so an adapter that has been
	replaced starts afresh.

*units* = _LIST_ of _UNIT_=_DEVICE_
	The present name of a renamed device, like *hfi1_0=opap129s0*. _UNIT_ is *hfi1_N* for
	_/dev/hfi1_N_, or *qibN* for _/dev/ipathN_. The daemon finds a renamed device by
	the names of its interrupts. Where it cannot, it stops a rank for an outage on any
	unidentified device of the same driver, until this key names the right one. At most 64 items.
	Default: empty.

*flap_limit* = _NUMBER_
	A port with this many outages within *flap_window* is flagged as flapping, and fails
	*psm-quiesce check*. Outages during a hold do not count. Bounces that were seen only by the
	port's counter *link_downed* count if they must have fallen within the window.
	From 1 to 100. Default: *3*.

*flap_window* = _SPAN_
	The time within which those outages must fall. From 10ms to 30d. Default: *10min*.

*flap_clear_after* = _SPAN_ | *never*
	The flag is lifted once the port has had no outage for this long. With *never*, only
	*psm-quiesce clear* or a reboot lifts it. From 10ms to 365d. Default: *24h*.

# [processes]

A process that one of these lists matches is never stopped. All are empty by default. Patterns take
the wildcards of *glob*(7).

*exempt_users* = _LIST_
	User names or UIDs. Names are looked up at start and at each reload. A name that is not
	found gets a warning, and keeps the UID that it had before the reload. If it had none, it
	exempts nobody for now, and is looked up again at least once a minute. The daemon does not
	wait more than a second for the user database at start, so give a UID where a process must
	not be stopped even briefly.

*exempt_commands* = _LIST_
	Patterns for the process name or the base name of the executable, never for arguments. A
	pattern with a slash is for the executable's full path. Any user can give a process any
	name, so use a full path where that matters.

*exempt_cgroups* = _LIST_
	Patterns for a cgroup as _/proc/PID/cgroup_ shows it. One that starts with a slash names
	that cgroup and all below it; a wildcard does not match a slash. Any other names one
	component, anywhere in the path, which includes cgroups that users make. A backslash stands
	for itself.

# [scheduler]

*prolog_wait* = _SPAN_
	How long a prolog waits for the required ports to be Active. Keep it under the scheduler's
	own limit for prologs. From 0 to 1h. Default: *0s*.

*prolog_fail* = *yes* | *no*
	Whether the prolog fails if *psm-quiesce check* fails after that wait. Slurm drains a node
	whose prolog fails. *true*, *on*, *1* and their opposites are accepted too. Default: *no*.

# [slurm]

These keys are for *psm-quiesce-slurm*(8).

*max_credit* = _SPAN_
	The most time that is added to the time limit of one job to make up for outages. With *0s*
	none is added. From 0 to 7d. Default: *60min*.

*notify* = *yes* | *no*
	Whether a line about the outage is written to the job's output. Default: *yes*.

*give_up_after* = _SPAN_ | *never*
	From this far into an outage, the node is drained and the job is requeued. A job is never
	cancelled. From 10ms to 7d. Default: *never*.

# DIAGNOSTICS

A fault is reported as _FILE_:_LINE_: _cause_. At start the daemon then exits with status 78; on a
reload the old settings stay. These are refused:

- an unknown key, or a key under the wrong heading
- a value that is missing or out of range, or a span with no unit
- a key given twice in one file with different values
- a list item that is ambiguous or malformed, like *alice;bob*
- NUL bytes, which a file saved as UTF-16 has
- a path that is not a regular file, or a link that leads nowhere
- more than 1 MiB of settings in all

# EXAMPLES

To let PSM2 and OPX jobs wait an hour for the link, and other jobs the usual 15 minutes:

```
[psm2]
release_after = 1h

[opx]
release_after = 1h
```

To see what the daemon would do, leaving out a second adapter:

```
[quiesce]
mode = observe

[ports]
ignore = hfi1_1
```

# SEE ALSO

*psm-quiesced*(8), *psm-quiesce*(8)
