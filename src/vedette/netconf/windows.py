"""Judged windows as notifications of the YANG module beside this file, and back."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from vedette.netconf.framing import ProtocolError
from vedette.netconf.messages import NOTIFICATION
from vedette.records.judgements import Judgements
from vedette.records.packets import address_halves, address_text
from vedette.records.taxonomy import DETECTED_FAMILIES, Family
from vedette.records.wording import moment

MODULE, REVISION = "vedette-windows", "2027-01-04"
NAMESPACE = f"urn:vedette:yang:{MODULE}"
WINDOWS_A_NOTIFICATION = 50
MOST_NOTIFICATION_BYTES = 1 << 20

_OWN = f"{{{NAMESPACE}}}"
_VERDICTS = ("benign", *map(str, Family))
_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")
_MOST_COLUMNS = 512
_KEY = np.dtype(
    [
        *(("time", "i8"), ("kind", "u1")),
        *((name, "u8") for name in ("src_hi", "src_lo", "dst_hi", "dst_lo")),
        *(("protocol", "u1"), ("port", "u2")),
    ]
)


def notification(judged: Judgements, rows: range, dropped: int, now: int) -> bytes:
    """`dropped` counts the windows that this subscriber has missed so far."""
    values = "<value>%.7g</value>" * len(judged.columns)
    parts = [
        f'<notification xmlns="{NOTIFICATION}"><eventTime>{_time_text(now)}</eventTime>'
        f'<windows xmlns="{NAMESPACE}"><dropped>{dropped}</dropped>',
        *(f"<column>{name}</column>" for name in judged.columns),
    ]
    for row in rows:
        key = judged.windows[row]
        parts.append(
            f"<window><traffic-number>{judged.numbers[row]}</traffic-number>"
            f"<time>{_time_text(int(key['time']))}</time><kind>{judged.kinds[key['kind']]}</kind>"
        )
        for name, end in (("source", "src"), ("target", "dst")):
            if any(halves := (key[f"{end}_hi"], key[f"{end}_lo"])):
                parts.append(f"<{name}>{address_text(*halves)}</{name}>")
        parts.append(
            f"<protocol>{key['protocol']}</protocol><port>{key['port']}</port>"
            f"<verdict>{_VERDICTS[judged.verdicts[row] + 1]}</verdict>"
            f"<gate>{judged.gate[row]:.7g}</gate>"
        )
        parts += (
            f"<detector><family>{family}</family><score>{score:.7g}</score></detector>"
            for family, score in zip(DETECTED_FAMILIES, judged.scores[row].tolist(), strict=True)
            if score == score
        )
        parts.append(values % tuple(judged.features[row].tolist()) + "</window>")
    return "".join([*parts, "</windows></notification>"]).encode()


def windows_in(message: Element) -> tuple[Judgements, int] | None:
    """With the count of windows dropped so far. None for a notification of something else."""
    body = message.find(f"{_OWN}windows")
    if body is None:
        return None
    try:
        with np.errstate(over="ignore"):
            return _judgements(body), int(body.findtext(f"{_OWN}dropped", "0"))
    except (ValueError, OverflowError) as error:
        cause = ascii(str(error)[:100])
        raise ProtocolError(f"a notification does not follow {MODULE}: {cause}") from None


def _judgements(body: Element) -> Judgements:
    columns = tuple(column.text or "" for column in body.iterfind(f"{_OWN}column"))
    windows = body.findall(f"{_OWN}window")

    def each(leaf: str, read: Callable[[str], Any], absent: str = "") -> list[Any]:
        return [read(window.findtext(_OWN + leaf, absent)) for window in windows]

    kinds = tuple(dict.fromkeys(each("kind", str)))
    names = (*columns, *kinds)
    if len(names) > _MOST_COLUMNS or not all(map(_NAME.fullmatch, names)):
        raise ValueError("the names of its columns or kinds are not allowed")
    values = [[float(v.text or "") for v in w.iterfind(f"{_OWN}value")] for w in windows]
    if len({*columns}) < len(columns) or any(len(row) != len(columns) for row in values):
        raise ValueError("a window needs one value for each column")
    features = np.array(values, np.float32).reshape(len(windows), len(columns))
    numbers = np.array(each("traffic-number", int), np.int64)
    if not np.isfinite(features).all() or (numbers < 0).any():
        raise ValueError("a number is out of range")
    scores = np.full((len(windows), len(DETECTED_FAMILIES)), np.nan, np.float32)
    for row, window in enumerate(windows):
        for detector in window.iterfind(f"{_OWN}detector"):
            column = DETECTED_FAMILIES.index(Family(detector.findtext(f"{_OWN}family", "")))
            scores[row, column] = float(detector.findtext(f"{_OWN}score", ""))
    keys = zip(
        *(each("time", _time), each("kind", kinds.index)),
        *(each(end, address_halves, "::") for end in ("source", "target")),
        *(each("protocol", int), each("port", int)),
        strict=True,
    )
    return Judgements(
        numbers=numbers,
        windows=np.array([(t, k, *src, *dst, *rest) for t, k, src, dst, *rest in keys], _KEY),
        kinds=kinds,
        features=features,
        columns=columns,
        gate=np.array(each("gate", float), np.float32),
        scores=scores,
        verdicts=np.array(each("verdict", _VERDICTS.index), np.int8) - np.int8(1),
        seconds={},
    )


def _time_text(time: int) -> str:
    return moment(time).isoformat()


def _time(text: str) -> int:
    time = datetime.fromisoformat(text)
    if time.tzinfo is None:
        raise ValueError("a time needs its offset")
    return (time - moment(0)) // timedelta(microseconds=1) * 1000
