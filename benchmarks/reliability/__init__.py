"""Kills, restarts and long runs."""
