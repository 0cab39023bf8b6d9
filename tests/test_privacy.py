import os


def test_a_scan_starts_no_telemetry(vedette, tmp_path):
    """ONNX Runtime's uploader would leave its session file in the temporary folder."""
    capture, scratch = tmp_path / "scan.pcap", tmp_path / "scratch"
    scratch.mkdir()
    vedette("simulate", "port-scan", "-o", capture, check=True)
    plain = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    vedette("scan", capture, env=plain | {"TMPDIR": str(scratch)}, check=True)
    assert list(scratch.iterdir()) == []
