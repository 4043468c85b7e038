"""From a publisher's messages to events."""
