"""What the rules judge: plans that know nothing of Pulumi."""
