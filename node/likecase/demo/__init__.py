"""Phantoms, and a run of the real node on them."""
