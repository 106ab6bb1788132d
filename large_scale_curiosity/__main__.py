"""`python -m large_scale_curiosity` is the `curiosity` command."""

import sys

from .cli import main

sys.exit(main())
