"""CICFlowMeter's columns under their many spellings, and the meters that disagree about them."""

import re
from collections.abc import Collection

from vedette.learn.choices import Meter

# Repeated from the flow meter, which would bring Numba with it; a test keeps the two equal.
_NAMES = """
    Flow ID, Src IP, Src Port, Dst IP, Dst Port, Protocol, Timestamp, Flow Duration,
    Total Fwd Packet, Total Bwd packets, Total Length of Fwd Packet, Total Length of Bwd Packet,
    Fwd Packet Length Max, Fwd Packet Length Min, Fwd Packet Length Mean, Fwd Packet Length Std,
    Bwd Packet Length Max, Bwd Packet Length Min, Bwd Packet Length Mean, Bwd Packet Length Std,
    Flow Bytes/s, Flow Packets/s, Flow IAT Mean, Flow IAT Std, Flow IAT Max, Flow IAT Min,
    Fwd IAT Total, Fwd IAT Mean, Fwd IAT Std, Fwd IAT Max, Fwd IAT Min, Bwd IAT Total,
    Bwd IAT Mean, Bwd IAT Std, Bwd IAT Max, Bwd IAT Min, Fwd PSH Flags, Bwd PSH Flags,
    Fwd URG Flags, Bwd URG Flags, Fwd Header Length, Bwd Header Length, Fwd Packets/s,
    Bwd Packets/s, Packet Length Min, Packet Length Max, Packet Length Mean, Packet Length Std,
    Packet Length Variance, FIN Flag Count, SYN Flag Count, RST Flag Count, PSH Flag Count,
    ACK Flag Count, URG Flag Count, CWR Flag Count, ECE Flag Count, Down/Up Ratio,
    Average Packet Size, Fwd Segment Size Avg, Bwd Segment Size Avg, Fwd Bytes/Bulk Avg,
    Fwd Packet/Bulk Avg, Fwd Bulk Rate Avg, Bwd Bytes/Bulk Avg, Bwd Packet/Bulk Avg,
    Bwd Bulk Rate Avg, Subflow Fwd Packets, Subflow Fwd Bytes, Subflow Bwd Packets,
    Subflow Bwd Bytes, FWD Init Win Bytes, Bwd Init Win Bytes, Fwd Act Data Pkts,
    Fwd Seg Size Min, Active Mean, Active Std, Active Max, Active Min, Idle Mean, Idle Std,
    Idle Max, Idle Min
"""
NAMES = [name.strip() for name in _NAMES.split(",")]

_WORDS = {
    **dict.fromkeys(("pkt", "pkts", "packets"), "packet"),
    **dict.fromkeys(("b", "blk"), "bulk"),
    "average": "avg",
    "backward": "bwd",
    "byts": "bytes",
    "cnt": "count",
    "cwe": "cwr",
    "destination": "dst",
    "forward": "fwd",
    "len": "length",
    "of": "",
    "seg": "segment",
    "source": "src",
    "tot": "total",
    "totlen": "total length",
    "var": "variance",
}


# Where each meter departs from the corrected one, as spans of positions counted from 1.
_DEPARTURES = {
    Meter.CIC_2017: [(11, 21), (37, 42), (45, 75)],
    Meter.CIC_V4: [(37, 40), (47, 49), (58, 59), (62, 71), (73, 74)],
    Meter.CIC_CORRECTED: [],
    Meter.CIC_PYTHON: [(8, 83)],
    Meter.VEDETTE: [(68, 71), (76, 79)],
}


def _words(name: str) -> tuple[str, ...]:
    words = (_WORDS.get(word, word) for word in re.findall(r"[a-z0-9]+", name.casefold()))
    return tuple(sorted(" ".join(words).split()))


_BY_WORDS = {_words(name): name for name in NAMES} | {
    _words("Fwd Header Length.1"): "Fwd Header Length"
}


def v4_name(name: str) -> str | None:
    """Every spelling of a column has the same words, abbreviated or in another order."""
    return _BY_WORDS.get(_words(name))


def recognise(keys: Collection[str]) -> tuple[str, Meter]:
    """Name the data set and meter from the spellings and extra columns of a header."""
    if "community_id" in keys:
        return "Vedette flows", Meter.VEDETTE
    if any(key in keys for key in ("fwd_rst_flags", "icmp_type", "attempted_category")):
        return "corrected CIC flows", Meter.CIC_CORRECTED
    if "flow_byts_s" in keys:
        return "CICFlowMeter (Python) flows", Meter.CIC_PYTHON
    if any(key in keys for key in ("tot_fwd_pkts", "flow_byts/s", "fwd_pkt_len_max")):
        return "CSE-CIC-IDS2018", Meter.CIC_2017
    if "simillarhttp" in keys or "inbound" in keys:
        return "CIC-DDoS2019", Meter.CIC_2017
    if any(key in keys for key in ("total_fwd_packet", "fwd_init_win_bytes", "packet_length_min")):
        return "CICFlowMeter v4 flows", Meter.CIC_V4
    return "CIC-IDS2017", Meter.CIC_2017


def incomparable(one: Meter | None, other: Meter | None, columns: Collection[str]) -> list[str]:
    """Those of `columns` that two meters define differently."""
    if one is None or other is None or one == other:
        return []
    spans = _DEPARTURES[one] + _DEPARTURES[other]
    differing = {name for first, last in spans for name in NAMES[first - 1 : last]}
    return [name for name in columns if name in differing]
