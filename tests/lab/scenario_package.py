"""The .deb is installed, upgraded mid-outage, and removed mid-outage from under Slurm."""

from pathlib import Path

import slurm
from guest import (DROP_IN, HOOKS, UNIT, ask, check, daemon_pid, fabric_up, install, is_stopped,
                   plug_cable, pull_cable, run, say, show, unit_property, upgrade, wait, wait_ranks)

CONFFILE = Path("/etc/psm-quiesce/psm-quiesce.conf")


def is_off() -> bool:
    return (unit_property("UnitFileState"), unit_property("ActiveState")) == ("disabled", "inactive")


install()
check(is_off(), "installing enables and starts nothing")
check(str(CONFFILE) in run("dpkg-query -Wf '${Conffiles}' psm-quiesce") and DROP_IN.parent.is_dir(),
      "the settings are a conffile, with a directory for drop-ins")
upgrade("+1")
check(is_off(), "nor does upgrading")

CONFFILE.write_text("[quiesce]\ninterval = 1h\n")
fabric_up()
run(f"systemctl enable --now {UNIT}")
slurm.start()
ring, job = slurm.submit()
rank = ring.pids[0]
wait_ranks(*ring.pids)

say("an upgrade mid-outage")
pull_cable()
wait(lambda: is_stopped(rank), "the rank stops")
daemon = daemon_pid()
upgrade("+2")
check(daemon_pid() not in (0, daemon) and unit_property("UnitFileState") == "enabled",
      "the daemon was restarted, and is still enabled")
check("1h" in CONFFILE.read_text(), "the site's settings are kept")
wait(lambda: is_stopped(rank), "the new daemon takes the cycle up again")
plug_cable()
ring.wait_progress()
check(ask(f"job-end {job}")["outages"] == 1, "the job's account has one outage")

say("a removal mid-outage, with a hold in force")
pull_cable()
show("psm-quiesce hold --for 1h")
show("dpkg -r psm-quiesce")
check(not any(map(is_stopped, ring.pids)) and daemon_pid() == 0, "every rank runs, and the daemon is gone")
plug_cable()
ring.wait_progress()
ring.finish()
slurm.check_jobs_start("after removal")
show("dpkg -P psm-quiesce")
check(not CONFFILE.parent.exists() and not run(f"find /etc/systemd -name {UNIT}"),
      "purging deletes the settings and the unit's link")
slurm.check_jobs_start("after purging")

install()
check("slurm-prolog" in run(f"{HOOKS}/slurm-prolog --version"), "installing again brings the hooks back")
run("""systemctl stop slurmd slurmctld
    rm -rf /etc/slurm /run/slurm
    dpkg -P psm-quiesce""")
check(not HOOKS.exists(), "on a node with no scheduler, no hook is left")
