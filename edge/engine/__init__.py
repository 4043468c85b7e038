"""The one way into the state. It has no sockets, threads or clock."""
