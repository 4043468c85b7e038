"""Learning, free of sockets, files and clocks."""
