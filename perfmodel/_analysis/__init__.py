"""The analysis of a user's own kernel: its prediction, its lines, and what to change."""
