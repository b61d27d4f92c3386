"""The pages and the JSON API for the staff who run the node and read its answers."""
