"""Prints the made-up offers: real EC2 types at their list prices, with random spot prices, caps and bands."""

import csv
import random
import sys
from pathlib import Path

TABLES = Path(__file__).resolve().parents[3] / "benchmarks-data/tables"
FAMILIES = (
    "c5 c5a c6a c6g c6i c6id c6in c7a c7g c7i m5 m5a m6a m6g m6i m7g m7i r5 r6a r6g r6i r7i t3 t3a i4i x2idn g4dn g5"
).split()
ZONES = ["euw1-az1", "euw1-az2", "euw1-az3"]
# As SpotLake writes them: 3.0 is the calmest band, and -1 is unknown.
BANDS = [3.0, 3.0, 2.5, 2.5, 2.0, 1.5, 1.0, 1.0, -1.0]
# The most nodes that a pool can supply. 0 closes it.
CAPS = [0, 1, 5, 10, 20, 35, 50, 50, 50]


def table(name: str, key: str) -> dict[str, dict[str, str]]:
    with open(TABLES / name, newline="") as file:
        return {row[key]: row for row in csv.DictReader(file)}


def instance_types() -> list[tuple[str, int, float, float, float]]:
    """Each type's name, vCPUs, GiB, on-demand price and CoreMark."""
    specs, scores = table("ec2_specs.csv", "name"), table("cpu_scores.csv", "family")
    # A type that no bundled table knows, as a retired or a brand new one is.
    types = [("q1.large", 2, 8.0, 0.2, 9000.0)]
    for name, listed in table("us-east-1.csv", "instance_type").items():
        family = name.split(".")[0]
        if family in FAMILIES:
            vcpus, gib = int(specs[name]["vcpus"]), int(specs[name]["memory_mib"]) / 1024
            types.append((name, vcpus, gib, float(listed["on_demand_usd"]), float(scores[family]["coremark_per_vcpu"])))
    return sorted(types)


def main() -> None:
    rng = random.Random(1)
    out = csv.writer(sys.stdout, lineterminator="\n")
    out.writerow("InstanceType AZ vCPU Memory T3 SPS IF SpotPrice OndemandPrice CoreMark".split())
    for name, vcpus, gib, on_demand, score in instance_types():
        band, share = rng.choice(BANDS), rng.uniform(0.33, 0.55)
        for zone in sorted(rng.sample(ZONES, rng.choice([2, 3, 3, 3, 3]))):
            cap, spot = rng.choice(CAPS), round(on_demand * share * rng.uniform(0.85, 1.15), 4)
            out.writerow([name, zone, vcpus, gib, cap, 3 if cap else 1, band, spot, on_demand, score])


if __name__ == "__main__":
    main()
