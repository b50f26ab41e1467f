"""Exercises with worked answers: their generators, the sets made of them, and marking."""
