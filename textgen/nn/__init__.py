"""Neural network building blocks that generators and classifiers share."""
