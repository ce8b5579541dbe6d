"""A real PSM2 job is 90 s into an outage when the package is upgraded, or the daemon stopped for good."""

import os
import signal

import witness
from guest import (DROP_IN, UNIT, ask, check, configure, daemon_pid, fabric_up, is_stopped, keepers, keeps,
                   run, say, show, sleep_until, upgrade, wait, wait_ranks, wait_successor)
from jobs import Ring
from omni_path import adapter_up, link_down, link_up, psm2_ring


def stopped(ring: Ring) -> bool:
    return all(map(is_stopped, ring.pids))


def pass_the_limit(ring: Ring, seconds: int = 90) -> None:
    wait_ranks(*ring.pids)
    sleep_until(link_down() + seconds)
    check(stopped(ring), f"{seconds} s into the outage, both ranks are stopped")
    witness.begin()


def check_never_resumed(ring: Ring, what: str) -> None:
    keeps(lambda: stopped(ring), 3, f"after {what}, the ranks stay stopped")
    check(not [s for s in witness.signals() if s.number == signal.SIGCONT and s.target in ring.pids],
          "the kernel saw no SIGCONT to them")


def members(reply: object, path: str = "") -> set[str]:
    if isinstance(reply, dict):
        return {name for key, value in reply.items() for name in (f"{path}.{key}", *members(value, f"{path}.{key}"))}
    return {name for item in reply for name in members(item, path)} if isinstance(reply, list) else set()


def answers() -> set[str]:
    return {name for command in ("status", "ps", "mode", "wait-active rxe1 --timeout 1s")
            for name in members(ask(command), command) if ".timeline." not in name and ".next." not in name}


say("from release 0.1.0, with the settings that it shipped for Omni-Path")
run(f"dpkg -i /lab/first-release.deb; cp /usr/share/psm-quiesce/omni-path.conf {DROP_IN}")
fabric_up()
adapter_up()
run(f"systemctl enable --now {UNIT}")
ring = psm2_ring()
pass_the_limit(ring)
daemon, old_answers, old_events = daemon_pid(), answers(), run("psm-quiesce events --json")
show("dpkg -i /lab/psm-quiesce.deb")
wait_successor(daemon)
check_never_resumed(ring, "the upgrade")
show("psm-quiesce status")
status = ask("status")
check(status["version"] != "0.1.0" and not status["warnings"], "the new daemon took the old settings")
check(not old_answers - answers(), "its answers have every member that the old ones had")
check(run("psm-quiesce events --json").startswith(old_events), "the history is whole")
check([(p["outages"], p["seconds"] > 90) for p in status["ports"] if p["device"] == "hfi1_0"] == [(1, True)],
      "the outage is counted once, and has kept its age")
link_up()
ring.wait_progress()

say("with no settings")
configure("[ports]\nflap_limit = 100\n")
pass_the_limit(ring)
daemon = daemon_pid()
upgrade("+1")
wait_successor(daemon)
check_never_resumed(ring, "an upgrade")
daemon = daemon_pid()
os.kill(daemon, signal.SIGKILL)
wait_successor(daemon)
check_never_resumed(ring, "kill -9")
show(f"systemctl stop {UNIT}")
check_never_resumed(ring, "the daemon is stopped for good")
link_up()
ring.wait_progress()
wait(lambda: not keepers(), "the keeper has resumed them at Active, and left")
ring.finish()

say("a removal resumes at once, which also shows that the limit is real")
run(f"systemctl start {UNIT}")
ring = psm2_ring()
pass_the_limit(ring, 75)
show("dpkg -r psm-quiesce")
check({s.target for s in witness.signals() if s.number == signal.SIGCONT} >= set(ring.pids),
      "both ranks were resumed")
wait(lambda: not keepers(), "no keeper is left", limit=10)
ring.wait_end()
check("Network down" in ring.output(), "PSM2 gives up")
show(f"journalctl -o cat -u {UNIT}")
