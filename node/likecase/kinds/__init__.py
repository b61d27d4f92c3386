"""The kinds of case. Each has a subpackage, and `registry` lists them. Nothing outside branches on the kind."""
