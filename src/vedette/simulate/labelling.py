"""A recording's truth as a label file."""

import numpy as np

from vedette.records.labels import LABEL_COLUMNS
from vedette.records.packets import Table, address_text
from vedette.records.recordings import TRUTHS, Recording
from vedette.records.wording import moment

_MOST_LISTED = 2000  # past this an end is left blank, which means "any"


def labels_text(recording: Recording) -> str:
    lines = [",".join(LABEL_COLUMNS)]
    for truth in np.unique(recording.truth[recording.truth > 0]).tolist():
        sent = recording.packets[recording.truth == truth]
        times = recording.packets["time"][np.abs(recording.truth) == truth]
        span = (moment(int(time)).isoformat() for time in (times.min(), times.max()))
        lines.append(",".join([_hosts(sent, "src"), _hosts(sent, "dst"), *span, TRUTHS[truth]]))
    return "\n".join(lines) + "\n"


def _hosts(packets: Table, end: str) -> str:
    hosts = sorted(set(packets[[f"{end}_hi", f"{end}_lo"]].tolist()))
    return " ".join(address_text(*host) for host in hosts) if len(hosts) <= _MOST_LISTED else ""
