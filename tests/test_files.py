import os
from pathlib import Path

import pytest

from vedette.errors import VedetteError
from vedette.files import check_output, whole_file, write_private


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    out = tmp_path / "out.txt"
    out.write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(out) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [out]
    assert out.read_text() == "old"


def test_an_existing_output_needs_force(tmp_path):
    out = tmp_path / "out.txt"
    out.touch()
    with pytest.raises(VedetteError, match="--force"):
        check_output(out, force=False)
    check_output(out, force=True)


def test_an_input_is_safe_even_under_another_name(tmp_path):
    source = tmp_path / "in.pcap"
    source.touch()
    (tmp_path / "link").symlink_to(source)
    with pytest.raises(VedetteError, match="is an input"):
        check_output(tmp_path / "link", force=True, inputs=[source])


def test_a_replaced_output_stays_as_private_as_it_was(tmp_path):
    out = tmp_path / "out.txt"
    out.touch()
    out.chmod(0o640)
    with whole_file(out) as scratch:
        scratch.write_text("new")
        assert scratch.stat().st_mode & 0o777 == 0o600
    assert (out.read_text(), out.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_secret_is_private_whatever_it_replaces_and_however_long_its_name(tmp_path):
    out = tmp_path / ("a" * 255)
    out.touch()
    out.chmod(0o644)
    write_private(out, "secret")
    assert (out.read_text(), out.stat().st_mode & 0o777) == ("secret", 0o600)


def test_an_output_that_could_not_be_written_is_refused_at_once(tmp_path, monkeypatch):
    with pytest.raises(VedetteError, match="standard output"):
        check_output(Path("-"), force=False)
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    with pytest.raises(VedetteError, match="not writable"):
        check_output(tmp_path / "out.txt", force=False)
