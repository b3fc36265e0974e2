"""Neural networks, as one more kind of features."""
