"""Methods for report text. Strings in, terms and weights out."""
