"""Shared-memory plans: what their layouts cost, and a search for better ones."""
