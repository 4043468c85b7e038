"""From logs and captures to events."""
