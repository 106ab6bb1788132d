"""One module for each command. `cli` parses the flags and imports only the one in use."""
