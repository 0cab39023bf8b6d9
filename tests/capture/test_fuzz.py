import numpy as np
import pytest

from tests import wire
from tests.capture import fuzz
from vedette.capture.frames import as_bytes
from vedette.capture.pcap import _walk


def test_bounds_checks_see_a_read_outside_the_buffer():
    with pytest.raises(IndexError):
        _walk(as_bytes(bytes(64)), -8, wire.frame_rows([b""]), False, 1, 16, 1)


@pytest.mark.parametrize("seed", range(5))
def test_mutant_frames_are_accounted_for_and_metered(seed):
    outcomes = fuzz.fuzz_frames(20_000, np.random.default_rng(seed), fuzz.example_frames())
    assert outcomes["decoded"] > 5000
    assert len(outcomes) >= 6


def test_mutant_files_are_read_or_refused():
    outcomes = fuzz.fuzz_files(20_000, np.random.default_rng(0), fuzz.example_files())
    assert set(outcomes) == {"read", "warned", "damaged", "refused"}
