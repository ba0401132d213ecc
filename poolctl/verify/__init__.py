"""What `poolctl verify` does: start a pod on each pool, and compare its node with our model."""
