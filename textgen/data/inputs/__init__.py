"""The files that a load reads: listing directories and archives, and choosing among them."""
