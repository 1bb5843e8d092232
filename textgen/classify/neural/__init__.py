"""The classifiers that are neural networks. Keras trains them, and NumPy runs inference."""
