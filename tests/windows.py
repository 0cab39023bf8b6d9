"""Made-up judged windows."""

import numpy as np

from tests.incidents import T0
from vedette.features.behaviour.tables import WINDOW
from vedette.records.judgements import Judgements
from vedette.records.packets import address_halves


def judgements(count, first=100):
    """Every other window is a scan."""
    rng, windows = np.random.default_rng(count), np.zeros(count, WINDOW)
    windows["time"], windows["protocol"], windows["port"] = T0, 6, 22
    windows["kind"] = np.arange(count) % 2
    windows["dst_hi"], windows["dst_lo"] = address_halves("2001:db8::7")
    windows["src_lo"][::2] = address_halves("198.51.100.7")[1]
    scores = np.full((count, 7), np.nan, np.float32)
    scores[::2, 5] = 0.98
    return Judgements(
        numbers=first + np.arange(count),
        windows=windows,
        kinds=("conversation", "service"),
        features=(10 ** rng.uniform(-9, 12, (count, 3))).astype(np.float32),
        columns=("fan", "span", "byte_rate"),
        gate=rng.random(count, np.float32),
        scores=scores,
        verdicts=np.where(np.arange(count) % 2, -1, 5).astype(np.int8),
        seconds={},
    )
