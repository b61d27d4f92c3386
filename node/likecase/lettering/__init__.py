"""Finding and removing text that is burned into pixels."""
