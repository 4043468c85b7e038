"""The daemon: its store, serving loop, expectations and alerts, priors and web page."""
