"""Keeps the library in line with the evidence, and its models in line with the library."""
