"""The `poolctl` command line."""
