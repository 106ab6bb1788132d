"""A bonus on its own, for other people's trainers."""
