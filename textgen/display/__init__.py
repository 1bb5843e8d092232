"""Progress displays for training, in a terminal or a notebook."""
