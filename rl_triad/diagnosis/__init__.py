"""What a linear agent will do on a problem, found out before it is run."""
