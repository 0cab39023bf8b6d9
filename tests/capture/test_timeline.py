import numpy as np
import pytest

from vedette.capture.timeline import merge
from vedette.records.packets import PACKET, SECOND
from vedette.records.recordings import join_packets


def merged(files, batch):
    def batches(rows):
        return (rows[at : at + batch] for at in range(0, len(rows), batch))

    return join_packets(merge([(int(rows["time"].min()), batches(rows)) for rows in files]))


def numbered(count, gap):
    packets = np.zeros(count, PACKET)
    packets["seq"], packets["time"] = np.arange(count), (1000 + np.arange(count)) * gap
    return packets


@pytest.mark.parametrize("batch", [1, 40, 1000])
@pytest.mark.parametrize("stray", [slice(100, 101), slice(139, 140), slice(135, 145)])
def test_strays_in_a_rotated_file_do_not_hold_up_the_rest_of_it(batch, stray):
    packets = numbered(300, SECOND // 100)
    packets["time"][stray] += 86_400 * SECOND
    order = merged(np.split(packets, 3), batch)["seq"]
    assert order[order != 100].tolist() == [n for n in range(300) if n != 100]


@pytest.mark.parametrize("batch", [1, 40, 1000])
def test_sparse_captures_interleave_in_order(batch):
    packets = numbered(300, 60 * SECOND)
    files = [packets[start::3].copy() for start in range(3)]
    assert merged(files, batch)["seq"].tolist() == list(range(300))
