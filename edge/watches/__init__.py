"""The kinds of watch."""
