"""Learners, the loop that feeds them experience, and saving them."""
