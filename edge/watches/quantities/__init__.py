"""The kinds of watch, by the quantity that they measure. None imports another."""
