"""From a watch's finding to an alert."""
