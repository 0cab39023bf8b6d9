import pytest

from vedette.errors import VedetteError
from vedette.files import check_output, whole_file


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
