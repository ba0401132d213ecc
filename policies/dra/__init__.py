"""The DRA pack: what Dynamic Resource Allocation accepts and then never schedules, on any cloud."""
