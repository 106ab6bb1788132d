"""The arithmetic of an update that needs no graph."""
