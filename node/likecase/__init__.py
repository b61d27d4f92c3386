"""Likecase: a DICOM node that answers with the most similar diagnosed cases and their vote."""

__version__ = "0.2.0"
