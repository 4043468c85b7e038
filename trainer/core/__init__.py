"""Events, their names, time and settings."""
