"""The Noether Embedding: frequencies, the table, kernels, decoders and the scan."""
