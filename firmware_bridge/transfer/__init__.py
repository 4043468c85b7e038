"""Signed commands and resumable transfers between a workstation and its devices."""
