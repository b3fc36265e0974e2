"""Errors, fixed points, stability and moments, as mathematics that knows of no agent."""
