"""Prints the seconds that the paper's method takes for one scenario, without start-up or reading.

Usage: time_paper.py REFERENCE.py PODS CPU GIB
"""

import runpy
import sys
import time


def main(reference_path: str, pods: int, cpu: int, gib: int) -> None:
    reference = runpy.run_path(reference_path)
    offers = reference["read_offers"]()
    __import__("pulp")  # The method imports it on first use, which would be timed.
    started = time.perf_counter()
    reference["paper"](offers, pods, cpu, gib)
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
