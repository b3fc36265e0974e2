"""Agents that need a network."""
