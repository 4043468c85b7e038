"""The connection to a broker, and the embedded one."""
