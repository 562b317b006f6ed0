"""The governor and the sensors against a real competing process, on one core of this machine."""

import os
import subprocess
import sys
import time

import layerplan
from layerplan.runtime.governor.sensors import Sensors

DUTIES = (0.15, 0.3, 0.45, 0.6)
PERIOD = 0.025
SAMPLE = 0.25
COMPETITOR = """
import sys, time
duty, end = float(sys.argv[1]), time.monotonic() + float(sys.argv[2])
while time.monotonic() < end:
    until = time.process_time() + 0.02 * duty
    due = time.monotonic() + 0.02
    while time.process_time() < until: pass
    time.sleep(max(0, due - time.monotonic()))
"""


def work(duty):
    """Run one sample's worth of periodic jobs. A job that overruns delays the next."""
    end = time.monotonic() + SAMPLE
    while (due := time.monotonic() + PERIOD) < end + PERIOD / 2:
        until = time.thread_time() + duty * PERIOD
        while time.thread_time() < until:
            pass
        time.sleep(max(0.0, due - time.monotonic()))


def main(demand=1.0, starts=4.0, lasts=6.0, longest=25.0):
    """Print the governor's switches while a competitor wants `demand` of the core for `lasts` seconds."""
    core = max(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {core})
    governor = layerplan.Governor([(duty, 0, 0) for duty in DUTIES])
    sensors = Sensors([{core}])
    began = time.monotonic()
    competitor = None
    print(f"A competitor wants {demand:.0%} of the core from {starts:g} s to {starts + lasts:g} s.")
    while (now := time.monotonic() - began) < longest:
        if competitor is None and now >= starts:
            competitor = subprocess.Popen([sys.executable, "-S", "-c", COMPETITOR, str(demand), str(lasts)])
        work(DUTIES[governor.level])
        level = governor.level
        headroom = sensors.read()
        now = time.monotonic() - began
        if governor.observe(now, *headroom) != level:
            print(f"{now:5.2f} s  compute {headroom.compute:+.2f}  {governor.explain()}")
        if competitor and competitor.poll() is not None and governor.level == len(DUTIES) - 1:
            break
    competitor.wait()


if __name__ == "__main__":
    for demand in map(float, sys.argv[1:] or ["1", "0.6"]):
        main(demand)
