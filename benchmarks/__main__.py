"""`python -m benchmarks [NAME ...]` runs the named `bench_NAME` modules, or all of them."""

import argparse
import importlib
import pkgutil

import benchmarks

names = [
    module.name.removeprefix("bench_")
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if module.name.startswith("bench_")
]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes; 0.1 is quick")
arguments = parser.parse_args()
for name in arguments.names or names:
    importlib.import_module(f"benchmarks.bench_{name}").main(arguments.scale)
