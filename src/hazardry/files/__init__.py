"""Files and Dask frames as users keep them, read whole or in partitions."""
