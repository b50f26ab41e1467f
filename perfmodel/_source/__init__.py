"""A user's kernel, from machine code or PTX to a Workload."""
