"""The CSV tables that the command line reads, as people really save them."""
