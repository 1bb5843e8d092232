"""Tables, independent of their file format: header detection and column inference."""
