"""Training of the lung nodule network."""
