"""What rl_triad is timed against."""
