"""Builds the TensorFlow graph. Nothing here runs it, and importing it loads no TensorFlow."""
