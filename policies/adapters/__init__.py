"""From the resources that a pack sees to the plans that the rules judge."""
