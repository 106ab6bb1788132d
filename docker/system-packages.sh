#!/bin/sh
# What Debian and Ubuntu need to build the paper's emulator. Arguments name further packages.
set -eu
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    g++ git make zlib1g-dev "$@"
