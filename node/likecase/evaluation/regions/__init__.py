"""Evaluation of the search for regions of mammograms."""
