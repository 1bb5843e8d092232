"""Model files and their schema, run directories, and atomic writes."""
