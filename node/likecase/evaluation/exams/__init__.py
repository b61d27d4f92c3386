"""Evaluation of the search for chest CT exams."""
