"""What a run shows and writes for people, and the reading of it. It needs no TensorFlow."""
