"""Errors, fixed points and stability, worked out from the model with no sampling."""
