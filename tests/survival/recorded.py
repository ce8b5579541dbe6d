"""A PSM2 job dies in observe mode and lives in enforce mode, and the record says so of each."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

from hfi1.trial import Fate, Job, Outage, Stack, Trial, run

SECONDS = 85
# For each mode: the job's fate, its outcome in the record, and what the report counts it as.
EXPECTED = {
    "observe": (Fate.DIED, "exited", "coverable"),
    "enforce": (Fate.LIVED, "survived", "saved"),
}


def is_recorded_rightly(mode: str) -> bool:
    commands = ("check", "outages --json", "report --json")
    result = run(Trial(Job(Stack.OPEN_MPI), (Outage(0, SECONDS),), settings=f"mode = {mode}",
                       afterwards=commands))
    outage, report = (json.loads(result.answers[command].splitlines()[-1]) for command in commands[1:])
    (job,) = outage["jobs"]
    fate, outcome, counted_as = EXPECTED[mode]
    print(f"In {mode} mode the job {result.fate.value}. Its record: {outage['seconds']:.0f} s down,"
          f" {job['library']}, stopped for {job['seconds_stopped']:.0f} s, {job['outcome']}"
          f" after {job['seconds_affected']:.0f} s.")
    return (result.fate, job["outcome"], report["jobs"][counted_as]) == (fate, outcome, 1)


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        sys.exit(0 if all(list(pool.map(is_recorded_rightly, EXPECTED))) else 1)
