"""Runs Apprise in a process of its own, with a job on standard input and the answer on standard output.

Apprise takes tens of megabytes, may wait on a server for long, and writes URLs into its log. None of that
reaches the daemon. This file is run as a script, and imports nothing of edge-ne's.
"""

import json
import re
import sys
from typing import Any

import apprise


def service_name(url: str) -> str | None:
    """None unless it is exactly one URL that Apprise knows."""
    services = apprise.Apprise()
    return str(next(iter(services)).service_name) if services.add(url) and len(services) == 1 else None


def send(url: str, title: str, body: str, level: str) -> str | None:
    """Why it failed, in words that hold nothing of the URL."""
    result = apprise.Apprise(url).notify(body, title, level, body_format="text")
    if result:
        return None
    said = " ".join(entry.message for entry in result.logs())
    if status := re.search(r"error=([1-5][0-9]{2})\b", said):
        return f"it answered with HTTP status {status[1]}"
    return "it cannot be reached" if "connection" in said.lower() else "it did not take the message"


def carry_out(job: dict[str, Any]) -> object:
    return [service_name(url) for url in job["check"]] if "check" in job else send(**job)


if __name__ == "__main__":
    answer, sys.stdout = sys.stdout, sys.stderr
    json.dump(carry_out(json.load(sys.stdin)), answer)
