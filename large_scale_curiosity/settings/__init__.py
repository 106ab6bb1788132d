"""From flags, files and presets to a checked `Config`."""
