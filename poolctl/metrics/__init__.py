"""What `poolctl metrics` gives: the series, their server, alert rules and a manifest."""
