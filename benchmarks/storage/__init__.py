"""Bytes against accuracy, for vectors and for exact counts."""
