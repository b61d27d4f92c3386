"""Regions of mammograms: masses and normal tissue."""
