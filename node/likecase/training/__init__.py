"""Training of the networks that ship with the package. It needs the `train` extra."""
