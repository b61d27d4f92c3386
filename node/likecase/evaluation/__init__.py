"""Measuring retrieval and the vote, always on patients that nothing was fitted to."""
