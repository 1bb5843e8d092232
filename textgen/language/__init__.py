"""Public import paths. The implementation is in `textgen.models`."""
