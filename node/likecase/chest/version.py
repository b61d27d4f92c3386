"""The version of the exam descriptor, apart from the methods so that any process can read it cheaply."""

DESCRIPTOR_VERSION = "lungs-5"
COMPARABLE_VERSIONS = ("lungs-4",)
"""Earlier descriptors that this one only adds to, so that their generations answer until they are replaced."""
