"""Kernels and serving, each beside its plain counterpart."""
