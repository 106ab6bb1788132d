"""Trains an agent: the same command as `curiosity train`."""

import sys

if __name__ == "__main__":
    from large_scale_curiosity.cli import main

    sys.exit(main(["train", *sys.argv[1:]]))
