"""Measures the search for lung nodules."""
