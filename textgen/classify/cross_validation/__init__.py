"""Training on parts of a dataset, to compare architectures or to audit its labels."""
