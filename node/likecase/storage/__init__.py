"""The files of a home and its SQLite database. One module owns each group of tables, and no SQL lies elsewhere."""
