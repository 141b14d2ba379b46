"""Fetches real models into the cache, and prints the path and shape flags of each."""

import argparse

from tests.models.catalog import MODELS
from tests.models.fetch import fetch

parser = argparse.ArgumentParser(prog="python -m tests.models", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(MODELS)}")
names = parser.parse_args().names or list(MODELS)
if unknown := [name for name in names if name not in MODELS]:
    parser.error(f"no such model: {', '.join(unknown)}")
for name in names:
    print(fetch(MODELS[name]), *MODELS[name].shape_flags, flush=True)
