"""Environments, and the worker processes that run them. Nothing here needs TensorFlow."""
