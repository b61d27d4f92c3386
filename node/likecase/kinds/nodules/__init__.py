"""Lung nodules drawn on chest CT, as a kind of case."""
