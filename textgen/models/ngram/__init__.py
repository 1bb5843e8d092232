"""The Kneser-Ney n-gram model: a baseline, and a component of the interpolated model."""
