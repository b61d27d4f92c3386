"""Indexing, ranking and voting, the same for every kind of case and every interface."""
