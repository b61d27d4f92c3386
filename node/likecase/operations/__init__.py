"""What staff do to a home: set it up, import, query, check, back up, correct and erase."""
