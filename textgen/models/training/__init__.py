"""The parts of training that all generator variants share."""
