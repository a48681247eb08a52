"""A study as a job of the Dask Kubernetes operator. See docs/cluster.md."""
