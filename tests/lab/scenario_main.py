"""A PSM3 ring rides out a cable pull under the packaged unit, with all its sandboxing."""

import os
from pathlib import Path

import witness
from cycle import INTERVAL, OUTAGE, SLACK, ride_outage
from guest import (UNIT, check, check_priority, daemon_pid, journal, open_files, proc_status, run, show,
                   start, unit_property, wait, wait_ranks, wait_record)
from jobs import Ring

AS_USER = "runuser -u user --"

start()
daemon = daemon_pid()
check(proc_status(daemon, "Seccomp") == "2" and proc_status(daemon, "NoNewPrivs") == "1"
      and int(proc_status(daemon, "CapEff"), 16).bit_count() == 4
      and os.statvfs(f"/proc/{daemon}/root/proc/sys").f_flag & os.ST_RDONLY,
      "the daemon has a system call filter, four capabilities and a read-only /proc/sys")

ring = Ring()
wait_ranks(*ring.pids)
wait(lambda: list(open_files(daemon).values()).count("anon_inode:[infinibandevent]") == 2,
     "it listens for both devices' events, though the driver loaded after it started")
check_priority()
mappings = Path(f"/proc/{daemon}/smaps").read_text().split("VmFlags:")
code = [after.splitlines()[0] for before, after in zip(mappings, mappings[1:]) if " r-xp " in before
        and "[vdso]" not in before]
check(code and all(" lo " in flags for flags in code),
      "all its code is locked in memory ("
      + ", ".join(f"{key} {proc_status(daemon, key)} kB" for key in ("VmLck", "VmRSS", "RssAnon")) + ")")
details = "".join(Path(f"/proc/{daemon}/fdinfo/{fd}").read_text()
                  for fd, target in open_files(daemon).items() if "fanotify" in target or "pidfd" in target)
check(all(f"fanotify ino:{node.stat().st_ino:x} " in details
          for node in Path("/dev/infiniband").glob("uverbs*")), "fanotify watches each uverbs node")
check(all(f"Pid:\t{pid}\n" in details for pid in ring.pids), "it has a pidfd for each rank")

check("2 known" in run(f"{AS_USER} psm-quiesce status")
      and "psm_quiesce_mode" in run(f"{AS_USER} cat /run/psm-quiesce/metrics.prom")
      and "only root" in run(f"{AS_USER} psm-quiesce hold --for 1min", status=1),
      "a user can read the status and the metrics, and cannot hold")

ride_outage(ring)
check(witness.text().count("sys_pidfd_send_signal(") >= 4, "the signals went through pidfds")
ring.finish()
wait_ranks()

record = wait_record(f"-u {UNIT} PSMQ_EVENT=job-outage")
affected, stopped = (float(record[f"PSMQ_SECONDS_{what}"]) for what in ("AFFECTED", "STOPPED"))
check((record["PSMQ_PORT"], record["PSMQ_CAUSE"]) == ("rxe0:1", "link")
      and record["MESSAGE_ID"] and record["PSMQ_START"] < record["PSMQ_END"]
      and affected > OUTAGE - SLACK and abs(affected - stopped - 2 * INTERVAL) < SLACK,
      "its fields give the port, cause, start, end, and seconds affected and stopped")
show(f"journalctl -o cat -u {UNIT}")
check([r.get("PSMQ_EVENT") for r in journal(f"-p warning -u {UNIT}")] == ["port-down"],
      "the only warning is the link drop")
check(unit_property("NRestarts") == "0", "the daemon fed its watchdog throughout")
