"""Giving flows the labels of their captures, which makes them a training table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vedette.records.labels import Label, truth_of
from vedette.records.packets import address_halves
from vedette.records.recordings import TRUTHS

_ENDS = np.dtype(
    [(half, "u8") for half in ("src_hi", "src_lo", "dst_hi", "dst_lo")]
    + [("first", "i8"), ("last", "i8")]
)


@dataclass(slots=True)
class FlowLabeller:
    """A flow takes a label if it joins the label's hosts, either way, and overlaps its time."""

    labels: Sequence[Label]
    counts: Counter[str] = field(default_factory=Counter)

    def labelled(self, flows: pl.DataFrame) -> pl.DataFrame:
        ends = np.empty(flows.height, _ENDS)
        ends["src_hi"], ends["src_lo"] = _halves(flows["Src IP"])
        ends["dst_hi"], ends["dst_lo"] = _halves(flows["Dst IP"])
        ends["first"] = flows["Timestamp"].dt.epoch("ns")
        # Flows keep whole microseconds, so the last packet may be up to one later.
        ends["last"] = ends["first"] + 1000 * flows["Flow Duration"].to_numpy() + 999
        truth = np.abs(truth_of(ends, self.labels, span=("first", "last")))
        names = pl.Series("Label", list(map(str, TRUTHS))).gather(truth)
        self.counts.update(dict(names.value_counts().iter_rows()))
        return flows.with_columns(names)

    def summary(self) -> list[str]:
        counts = ", ".join(f"{count:,} {name}" for name, count in self.counts.most_common())
        lines = [f"Labels: {counts}."]
        if unused := sorted({label.truth for label in self.labels} - {"benign", *self.counts}):
            lines.append(
                f"No flow is labelled {', '.join(unused)}: check those rows' addresses, and that "
                "their times are in UTC."
            )
        return lines


def _halves(addresses: pl.Series) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """IPv4 is converted in bulk, since a flood can have an address for every flow."""
    is_v6 = addresses.str.contains(":", literal=True)
    halves = np.empty((len(addresses), 2), np.uint64)
    octets = addresses.filter(~is_v6).str.split_exact(".", 3).struct.unnest().cast(pl.UInt64)
    halves[:] = address_halves("0.0.0.0")
    halves[~is_v6.to_numpy(), 1] += octets.to_numpy() @ (256 ** np.arange(4, dtype=np.uint64))[::-1]
    if len(v6 := addresses.filter(is_v6)):
        known = {address: address_halves(address) for address in v6.unique()}
        halves[is_v6.to_numpy()] = np.array([known[address] for address in v6], np.uint64)
    return halves[:, 0], halves[:, 1]
