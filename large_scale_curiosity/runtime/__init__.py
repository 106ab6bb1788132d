"""Runs the graph and the environments."""
