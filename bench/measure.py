"""Measuring one run of a command, and printing a row of results.

Linux counts a parent's memory in its child's peak, so the command is started by this small script.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

TAGFOLLOW = Path(sys.executable).with_name("tagfollow")


class Row(NamedTuple):
    work: str
    measured: str
    result: float  # a ratio within this run, a count or a size; lower is better

    def __str__(self) -> str:
        return f"| {self.work} | {self.measured} | {self.result:.3g} |"


class Cost(NamedTuple):
    seconds: float
    cpu: float
    mebibytes: float
    output: str


def measure(*command: object) -> Cost:
    done = subprocess.run([sys.executable, __file__, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return Cost(*json.loads(done.stdout))


if __name__ == "__main__":
    start = time.perf_counter()
    ran = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
    seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if ran.returncode:
        raise SystemExit(ran.stdout[-2000:])
    peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([seconds, used.ru_utime + used.ru_stime, peak, ran.stdout]))
