"""Putting a daemon together, checking that it can run, and the demo."""
