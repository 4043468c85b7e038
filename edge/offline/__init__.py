"""The engine with files."""
