"""What a daemon offers besides alerts. Each reads a view of the engine, and sends it commands."""
