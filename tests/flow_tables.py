"""Small labelled tables, in which each attack type has columns of its own that give it away."""

import numpy as np
import polars as pl

from vedette.learn.tables import cic

KINDS = ("BENIGN", "DoS Hulk", "DoS slowloris", "PortScan")
KDD_KINDS = ("normal", "neptune", "smurf", "satan")


def measures(rows, width, seed=0):
    """Each row's place among four kinds, and its numbers. Kind k has a large column k."""
    random = np.random.default_rng(seed)
    kinds = random.choice(4, rows, p=[0.55, 0.15, 0.15, 0.15])
    numbers = random.lognormal(2, 0.4, (rows, width)).round(2)
    numbers[kinds > 0, kinds[kinds > 0]] *= 64
    return kinds, numbers


def plain(rows=400, seed=0):
    kinds, numbers = measures(rows, 5, seed)
    random = np.random.default_rng(seed + 1)
    return pl.DataFrame(numbers, ["noise", "rate", "idle", "ports", "size"]).with_columns(
        service=pl.Series(random.choice(["http", "dns", "ssh"], rows)),
        src_ip=pl.Series([f"192.0.2.{host}" for host in random.integers(1, 250, rows)]),
        Label=pl.Series(KINDS).gather(kinds),
    )


def cic_flows(rows=400, seed=0, release="2017"):
    """Ten of CICFlowMeter's columns, spelled as in a release."""
    names = [*cic.NAMES[12:18], "Flow Duration", "Flow IAT Mean", "SYN Flag Count"]
    names += {
        "2017": [" Total Fwd Packets"],
        "2018": ["Tot Fwd Pkts"],
        "corrected": ["Total Fwd Packet", "Fwd RST Flags"],
    }[release]
    kinds, numbers = measures(rows, len(names), seed)
    return pl.DataFrame(numbers, names).with_columns(Label=pl.Series(KINDS).gather(kinds))


def kdd_text(rows=400, seed=0):
    kinds, numbers = measures(rows, 37, seed)
    return "".join(
        f"0,tcp,http,SF,{','.join(map(str, row))},{KDD_KINDS[kind]},{20 - kind}\n"
        for kind, row in zip(kinds, numbers, strict=True)
    )


def saved(frame, path):
    frame.write_csv(path)
    return path
