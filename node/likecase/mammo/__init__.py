"""Methods for mammograms. Arrays in and out."""
