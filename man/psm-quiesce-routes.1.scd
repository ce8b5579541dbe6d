psm-quiesce-routes(1)

# NAME

psm-quiesce-routes - find credit loops and broken routes in an InfiniBand subnet

# SYNOPSIS

*psm-quiesce-routes* [_DIR_] [*-s* _TOPOLOGY_] [*-f* _UNICAST_] [*-m* _MULTICAST_]
\[*-c* _PATH_SLS_] [*-d* _SL2VL_] [*-l* _LMC_] [*-a*] [*-M*] [*--against* _UNICAST_]
\[*--max-age* _SPAN_] [*--json*] [*--dot* _FILE_]

# DESCRIPTION

After a link fails, the subnet manager reroutes. The new tables can hold a
credit loop, which can deadlock the fabric, and a switch that reset between two
sweeps can hold no tables. *psm-quiesce-routes* follows every route between host
and router ports through dumps of the tables, and says whether it is safe to let
jobs go on.

The report begins with the counts of hosts and switches and the age of each
file, and ends with the worst of these verdicts:

*clean*
	Every route arrives, and there is no credit loop.

*differs*
	With *--against*, some switch's table is not the same in both sets.

*loop*
	There is a credit loop. A short one is shown in forwarding order, by
	switch, port and VL, with a route that causes each step.

*broken-routes*
	Some route does not arrive, or a table is cut in mid-line, contradicts
	itself, or is for a switch that the topology lacks. Routes are grouped by
	cause and by the switch where they fail. A loop among the routes that
	arrive is shown too.

The short options are those of *ibdmchk*(1), and its verification command lines
work. ibdmchk does other checks too, which this program does not.

# OPTIONS

Each file's format is told from its content. A file may be a pipe.

*-s*, *--subnet* _TOPOLOGY_
	A subnet list from OpenSM or ibdiagnet, or the output of
	*ibnetdiscover*(8), with or without *-p*.

*-f*, *--fdb* _UNICAST_
	A .fdbs file, opensm-lfts.dump, or the output of *dump_fts*(8) or of
	*ibroute*(8) for every switch.

*-m*, *--mcfdb* _MULTICAST_
	A .mcfdbs file, or the output of *dump_fts -M*. Checked only with *-M*.

*-c*, *--psl* _PATH_SLS_
	A .psl file, or a dump of path records. Without it every route is on
	SL 0. The lash, dfsssp, nue and torus-2QoS engines need this and *-d*.

*-d*, *--slvl* _SL2VL_
	opensm-sl2vl.dump, or a .slvl file. Without it each SL is on the VL of the
	same number.

*-l*, *--lmc* _LMC_
	Each host port has 2^_LMC_ LIDs. By default this is recovered from the
	topology or the tables.

*-a*, *--all*
	Add routes from and to switches.

*-M*, *--MFT*
	Add multicast from each group's members, on SL 0.

*--against* _UNICAST_
	Name each switch whose table in this second set is lost or changed. Routes
	are followed only through the set given by *-f*.

*--max-age* _SPAN_
	Refuse any file older than _SPAN_, such as *90s* or *5min*. OpenSM keeps
	its old dumps after a failed sweep.

*--json*
	Print the report as one JSON object, with the verdict in *verdict*. With
	exit status 2 the object holds only *error*.

*--dot* _FILE_
	Draw the loop for *dot*(1). If there is none, the picture says so.

*-r* _FILE_, *-u*, *-v*
	Accepted for ibdmchk's sake, and without effect.

*-h*, *--help*, *--version*
	Print the options or the version.

# FILES

A file that is not named is looked for in _DIR_, and the first name found is
used. _DIR_ defaults to *$OSM_TMP_DIR*, or else /var/log, or /var/cache/ibutils
if only that has a topology. SL files are not looked for if *-s* or *-f* is
given without _DIR_.

Topology
	opensm-subnet.lst, ibdiagnet2.lst, ibdiagnet.lst, osm-subnet.lst,
	subnet.lst, ibnetdiscover.out, ibnetdiscover-p.out

Unicast
	opensm.fdbs, opensm-lfts.dump, ibdiagnet2.fdbs, ibdiagnet.fdbs, osm.fdbs,
	dump_fts.out, ibroute.out

Multicast
	opensm.mcfdbs, ibdiagnet2.mcfdbs, ibdiagnet.mcfdbs, osm.mcfdbs,
	dump_fts-M.out

Path SLs
	opensm-path-records.dump, path-records.dump, ibdiagnet2.psl, ibdiagnet.psl,
	paths.psl

SL2VL
	opensm-sl2vl.dump, ibdiagnet2.slvl, ibdiagnet.slvl

OpenSM writes its tables only with *-D 0x43*.

# EXIT STATUS

*0*
	The verdict is *clean*.

*1*
	The verdict is *differs*, *loop* or *broken-routes*.

*2*
	There is no verdict: an option is wrong, or a file is unreadable, too old,
	or was rewritten during the run. The message gives the file, line and cause.

# EXAMPLES

Check what OpenSM intends:

```
psm-quiesce-routes /var/log --max-age 5min
```

Check what the switches hold, and name any whose reset OpenSM missed:

```
ibnetdiscover >topology
dump_fts >tables
psm-quiesce-routes -s topology -f tables --against /var/log/opensm.fdbs
```

# LIMITS

Adaptive routing and Omni-Path's fabric manager are out of scope. With adaptive
routing, the static tables cannot show that there is no loop.

A .psl file cannot tell the ports of a host apart. Where they differ, both SLs
are checked from both ports, which can show a loop that is not real.

A multicast group that loses packets gets a note, not *broken-routes*.

Input past 49,151 unicast LIDs, 254 ports or 4,096 bytes a line is refused.

# SEE ALSO

*psm-quiesce*(8), *opensm*(8), *ibdmchk*(1), *ibnetdiscover*(8), *dump_fts*(8)
