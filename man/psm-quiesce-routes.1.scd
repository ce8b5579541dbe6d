psm-quiesce-routes(1)

# NAME

psm-quiesce-routes - find credit loops and broken routes in an InfiniBand subnet

# SYNOPSIS

*psm-quiesce-routes* [_DIR_] [*-s* _TOPOLOGY_] [*-f* _UNICAST_] [*-m* _MULTICAST_]
\[*-c* _PATH_SLS_] [*-d* _SL2VL_] [*-l* _LMC_] [*-a*] [*-M*] [*--against* _UNICAST_]
\[*--adaptive* _FAR_] [*--max-age* _SPAN_] [*--json*] [*--dot* _FILE_]

# DESCRIPTION

Run *psm-quiesce-routes* after a link or a switch has failed, to learn whether it
is safe to let jobs go on. It reads dumps of the subnet and follows every route
between the ports of hosts and routers. It looks for routes that do not arrive,
and for a credit loop: a circle of switch buffers that each wait for the next,
which can deadlock the fabric. It only reads files, and does not need root.

The report begins with the numbers of hosts and switches and the age of each
file. It ends with the worst of these verdicts:

*clean*
	The whole fabric was checked. Every route arrives, and there is no credit
	loop.

*differs*
	With *--against*, some switch's table is not the same in both sets.

*loop*
	The routes hold a credit loop. The report lists its links by switch, port
	and virtual lane (VL), each with a route that makes it wait for the next. A
	loop that only adaptive routing can close is called possible, and the report
	names the port groups that allow it.

*broken-routes*
	Some route does not arrive, or the tables are damaged or cut short. The
	report groups the routes by their cause and by the switch where they fail.
	It also shows any loop among the routes that arrive.

This program does not check Omni-Path. On such a fabric, run
*opareport -o validateroutes -o validatecreditloops* and read its output.

# EXAMPLES

To check what the switches hold, and to name any switch whose table is not the
one that OpenSM intends, run the following. Keep the *2>&1*, because the tools
report a switch that did not answer only on standard error.

```
ibnetdiscover >topology 2>&1
dump_fts >tables 2>&1
psm-quiesce-routes -s topology -f tables --against /var/log/opensm.fdbs
```

To check OpenSM's own dumps, and to refuse them if they are old:

```
psm-quiesce-routes /var/log --max-age 5min
```

To check a fabric that uses adaptive routing:

```
ibdiagnet -r
psm-quiesce-routes /var/tmp/ibdiagnet2
```

To list the switches of a loop in a script:

```
$ psm-quiesce-routes --json | jq -c '{verdict, loop: [.loop[].switch]}'
{"verdict":"loop","loop":["sw-0","sw-1","sw-2","sw-3","sw-4"]}
```

# OPTIONS

The format of each file is told from its content, and a file may be a pipe. A
topology or a set of tables may be the log of a terminal. Its prompts, banners
and error messages are counted in a note, but a damaged line of data is an error.

The short options are those of *ibdmchk*(1), so the command lines with which it
verifies a fabric work here too.

*-s*, *--subnet* _TOPOLOGY_
	Read the topology from a subnet list of OpenSM or ibdiagnet, or from the
	output of *ibnetdiscover*(8), with or without *-p*.

*-f*, *--fdb* _UNICAST_
	Read the unicast tables from a .fdbs or .far file, from opensm-lfts.dump, or
	from the output of *dump_fts*(8) or of *ibroute*(8) for every switch.

*--adaptive* _FAR_
	Read the port groups of adaptive routing from ibdiagnet's .far file, and
	follow every port that a switch may pick. The file's static routes must
	agree with the unicast tables.

*-m*, *--mcfdb* _MULTICAST_
	Read the multicast tables from a .mcfdbs file, or from the output of
	*dump_fts -M*. They are checked only with *-M*.

*-c*, *--psl* _PATH_SLS_
	Read the service level (SL) of each path from a .psl file or a dump of path
	records. Without this, every route is taken to use SL 0. The routing engines
	lash, dfsssp, nue and torus-2QoS need both this option and *-d*.

*-d*, *--slvl* _SL2VL_
	Read the SL2VL tables from opensm-sl2vl.dump or a .slvl file. Without this,
	each SL is taken to use the VL of the same number.

*-l*, *--lmc* _LMC_
	Give each host port 2^_LMC_ addresses (LIDs). By default the number is taken
	from the topology or the tables.

*-a*, *--all*
	Also check the routes to and from switches and SHARP aggregation nodes.

*-M*, *--MFT*
	Also check multicast, sent from each group's members on SL 0.

*--against* _UNICAST_
	Name each switch whose table is lost or changed in this second set. Routes
	are followed only through the first set.

*--max-age* _SPAN_
	Refuse any file that is older than _SPAN_, such as *90s* or *5min*. OpenSM
	keeps its old dumps after a failed sweep of the fabric.

*--json*
	Print the report as one JSON object, which is described under *JSON*.

*--dot* _FILE_
	Draw the loop for *dot*(1). If there is no loop, the picture says so.

*-r* _FILE_, *-u*, *-v*
	These options of ibdmchk are accepted, and have no effect.

*-h*, *--help*, *--version*
	Print the options or the version.

# JSON

GUIDs are hexadecimal strings. In a name, a backslash and any byte that is not
printable UTF-8 appear as \\xNN. The object has these members:

*verdict*
	This is one of the four verdicts.

*hosts*, *host_ports*, *aggregation_nodes*, *switches*, *lmc*
	These describe the fabric. Routers count as hosts.

*files*
	Each file that was read has a *role*, a *path* and *age_seconds*, which is
	null for a pipe.

*routes*, *broken_routes*, *dependencies*, *multicast_groups*, *adaptive_switches*
	These count what was checked. *multicast_groups* is null without *-M*, and
	*adaptive_switches* is null without a .far file.

*broken*
	Each fault has a *cause*, the *switch* with its *guid* and *ports*, the
	numbers of *routes* and *lids* that fail there, and an *example* route.

*loop*, *loop_is_adaptive*
	The first lists the links of the loop in order, each with *switch*, *guid*,
	*port*, *vl*, *next_port* and a *route*. The second is true if the loop
	needs an adaptive choice.

*differences*
	Each has a *switch*, its *guid*, and a *kind* of *lost*, *changed* or
	*not-in-topology*. The first two kinds also have the sizes of the tables in
	*entries* and *entries_against*, the numbers of entries *changed*, *lost*
	and *added* in the second set, and the *first* LID that differs.

*damage*, *notes*
	Each has a *file*, a *line*, a *message*, and a *count* of the times that
	the like was met.

A route has a *source*, a *destination* (null for multicast), a *dlid* and an
*sl*. Its *choice* is null, or names the last *switch* that had to pick another
port than its static one, with its *guid* and the *group*. This is one link of a
possible loop:

```
{"switch": "sw-0", "guid": "0x0002c90200400000",
 "port": 1, "vl": 0, "next_port": 2,
 "route": {
  "source": {"name": "n1", "guid": "0x0002c90300100008", "port": 1, "lid": 1},
  "destination": {"name": "n3", "guid": "0x0002c90300100028", "port": 1, "lid": 3},
  "dlid": 3, "sl": 0,
  "choice": {"switch": "sw-1", "guid": "0x0002c90200400010", "group": 4}}}
```

When there is no verdict, the only member is *error*, which has the shape of a
note:

```
{"error": {"file": "topology", "line": null,
           "message": "the topology is empty", "count": 1}}
```

# FILES

A file that you do not name is looked for in _DIR_ under the names below, and the
first one found is used. Without _DIR_, the directory is *$OSM_TMP_DIR* if that is
set, and otherwise /var/log, or /var/cache/ibutils if only that has a topology.

If you give *-s* or *-f* without _DIR_, the two kinds of SL file are not looked
for. A file NAME.far or NAME.ar is always read if it lies beside the tables in
NAME.fdbs, or beside the topology in NAME.lst or NAME.ibnetdiscover.

Topology
	opensm-subnet.lst, ibdiagnet2.lst, ibdiagnet.lst, osm-subnet.lst,
	subnet.lst, ibnetdiscover.out, ibnetdiscover-p.out, ibdiagnet2.ibnetdiscover

Unicast
	opensm.fdbs, opensm-lfts.dump, ibdiagnet2.fdbs, ibdiagnet.fdbs, osm.fdbs,
	dump_fts.out, ibroute.out, ibdiagnet2.far

Adaptive routing
	ibdiagnet2.far. The older ibdiagnet2.ar is refused unless it lists no switch.

Multicast
	opensm.mcfdbs, ibdiagnet2.mcfdbs, ibdiagnet.mcfdbs, osm.mcfdbs,
	dump_fts-M.out

Path SLs
	opensm-path-records.dump, path-records.dump, ibdiagnet2.psl, ibdiagnet.psl,
	paths.psl

SL2VL
	opensm-sl2vl.dump, ibdiagnet2.slvl, ibdiagnet.slvl

OpenSM writes its tables only if it runs with *-D 0x43*, and ibdiagnet only with
*-r*.

# EXIT STATUS

*0*
	The verdict is *clean*.

*1*
	The verdict is *differs*, *loop* or *broken-routes*.

*2*
	There is no verdict, and the message gives the cause. The dumps may show
	that discovery failed part of the way, that a switch's table could not be
	read, or that there is no route to check. A file may be unreadable, too old,
	not understood, or rewritten during the run, or an option may be wrong.

# LIMITS

Without a .far file only the static routes are checked, and they cannot show that
a fabric with adaptive routing is free of loops. Switches with several tables, as
in Dragonfly+, are refused. The reader of .far files follows a public parser, and
has not been tried on a file from ibdiagnet itself.

A .psl file cannot tell the ports of a host apart. Where their SLs differ, both
SLs are checked from both ports, which can show a loop that is not real.

A multicast group that loses packets gets a note, and not *broken-routes*, unless
the file seems cut short.

Input with more than 49,151 unicast LIDs, 254 ports on a node or 4,096 bytes on a
line is refused.

# SEE ALSO

*psm-quiesce*(8), *opensm*(8), *ibdmchk*(1), *ibnetdiscover*(8), *dump_fts*(8)
