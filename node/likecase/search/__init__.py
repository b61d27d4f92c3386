"""Indexing, search and the vote: the one path shared by the node, the command line and the evaluation."""
