"""Choices made before a kernel is written."""
