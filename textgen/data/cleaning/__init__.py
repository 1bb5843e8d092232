"""Removing what the author did not write. Each step leaves ambiguous text unchanged."""
