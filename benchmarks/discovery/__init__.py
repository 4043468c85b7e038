"""Rules found where the truth is known."""
