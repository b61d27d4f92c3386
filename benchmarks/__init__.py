"""Likecase beside its peers, on the same inputs. Run `python -m benchmarks --help` from the project's root."""
