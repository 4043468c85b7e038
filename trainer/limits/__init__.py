"""From a sample to a limit, and from a limit to a baseline that faults cannot move."""
