"""From proposals to confirmed rules and routines."""
