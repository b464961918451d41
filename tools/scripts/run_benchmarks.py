"""Run the programs in build/benchmarks, one at a time so that they do not disturb each other."""

import argparse
import subprocess
import sys

from checkout import BUILD, ROOT


def main() -> int:
    programs = {path.name: path for path in sorted(BUILD.glob("benchmarks/*"))}
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(programs)} (default: all)")
    words = sys.argv[1:]
    # From the first option on, the words are for the benchmark that comes before it.
    split = next((i for i, word in enumerate(words) if word.startswith("-")), 0) or len(words)
    names, options = parser.parse_args(words[:split]).names or list(programs), words[split:]
    if options and len(names) > 1:
        parser.error("options need a single benchmark")
    if unknown := [name for name in names if name not in programs]:
        parser.error(f"there is no {', '.join(unknown)}; choose from {', '.join(programs)}")

    failed = False
    for name in names:
        print(f"== {name}", flush=True)
        failed |= subprocess.run([programs[name], *options], cwd=ROOT).returncode != 0
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
