"""The LMDB store of cases, inverted files, vectors and model generations."""
