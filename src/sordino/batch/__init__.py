"""From inputs to outputs: naming, resuming, and local or Dask workers."""
