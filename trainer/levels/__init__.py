"""The distinct levels of a numeric signal, such as a washer's power. docs/levels.md has the method."""
