"""Prints a simulated log of a press, as CSV. With `--faults` it is of the next day, a bad one."""

import random
import sys
from datetime import datetime, timedelta, timezone

has_faults = "--faults" in sys.argv
random.seed(has_faults)
loaded = datetime(2026, 3, 2 + has_faults, 6, tzinfo=timezone.utc)

print("time,event,key")
for part in range(600):
    loaded += timedelta(seconds=random.uniform(20, 60))
    wear = 1 + has_faults * max(part - 400, 0) / 1000
    formed = loaded + timedelta(seconds=wear * random.gauss(3, 0.02))
    ejected = formed + timedelta(seconds=random.gauss(1.5, 0.02))
    steps = {"loaded": loaded, "formed": formed, "ejected": ejected}
    if has_faults and part == 100:
        del steps["formed"], steps["ejected"]
    for step, time in steps.items():
        print(f"{time.isoformat(timespec='milliseconds')},press/{step},part-{1000 * has_faults + part}")
