"""The release. It is read from here, as `importlib.metadata` would cost the daemon 3 MB."""

VERSION = "0.3.0"
