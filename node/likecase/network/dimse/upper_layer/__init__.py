"""The code that replaces parts of pynetdicom."""
