"""From a watch's cases to its limits, and keeping those up to date without learning a fault."""
