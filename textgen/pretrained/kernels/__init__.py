"""The matrix kernels, and choosing among them for this machine."""
