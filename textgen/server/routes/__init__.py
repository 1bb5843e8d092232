"""The HTTP endpoints. Each module has a `router`, and lists the keys of its responses."""
