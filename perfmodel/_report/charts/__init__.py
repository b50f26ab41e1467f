"""Plotly figures. Each result's module has a function that returns its figures by name."""
