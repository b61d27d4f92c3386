"""Chest CT exams: a series and its report."""
