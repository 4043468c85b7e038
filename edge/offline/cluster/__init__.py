"""`train` on a Dask cluster. Only the `cluster` extra has Dask, and nothing else imports this."""
