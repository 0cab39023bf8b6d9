import json
from typing import Literal

import numpy as np
import pytest
from onnx import TensorProto, helper

from vedette.detect import folder as folders
from vedette.detect.folder import Manifest, load_graph, read_file, read_manifest, write_folder
from vedette.errors import VedetteError


class Table(Manifest):
    kind: Literal["table"] = "table"
    threshold: float


class Detector(Manifest):
    kind: Literal["detector"] = "detector"


def negation():
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "negation", [x], [y])
    opsets = [helper.make_opsetid("", 15)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def open_graph(folder, manifest, name):
    return load_graph(read_file(folder, manifest, name), str(folder / name))


@pytest.fixture
def model(tmp_path):
    write_folder(tmp_path / "m", Table(threshold=0.5), {"g.onnx": negation()}, force=False)
    return tmp_path / "m"


def test_a_written_model_runs(model):
    manifest = read_manifest(model, Table)
    session = open_graph(model, manifest, "g.onnx")
    assert manifest.threshold == 0.5
    assert session.run(None, {"x": np.float32([2])})[0] == [-2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade Vedette"),
        ({"format": "1"}, "format and a kind"),
        ({"threshold": "high"}, "damaged: threshold"),
        ({"files": {"../secret": ""}}, "damaged: files"),
    ],
)
def test_a_bad_manifest_is_refused_by_name(model, change, message):
    path = model / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(VedetteError, match=message):
        read_manifest(model, Table)


def test_another_kind_is_refused_with_the_way_forward(model):
    with pytest.raises(VedetteError, match="vedette predict"):
        read_manifest(model, Detector)


def test_an_oversize_manifest_is_refused(model, monkeypatch):
    monkeypatch.setattr(folders, "MAX_MANIFEST_BYTES", 10)
    with pytest.raises(VedetteError, match="larger than"):
        read_manifest(model, Table)


def test_a_changed_or_invalid_graph_is_refused(model):
    (model / "g.onnx").write_bytes(b"changed")
    with pytest.raises(VedetteError, match="SHA-256"):
        open_graph(model, read_manifest(model, Table), "g.onnx")
    manifest = write_folder(model, Table(threshold=1), {"g.onnx": b"junk"}, force=True)
    with pytest.raises(VedetteError, match="not a graph"):
        open_graph(model, manifest, "g.onnx")


def test_only_a_model_is_replaced_and_only_by_force(model):
    with pytest.raises(VedetteError, match="--force"):
        write_folder(model, Detector(), {}, force=False)
    with pytest.raises(VedetteError, match="not a model"):
        write_folder(model.parent, Detector(), {}, force=True)
    (model / "notes.txt").write_text("mine")
    with pytest.raises(VedetteError, match=r"notes\.txt"):
        write_folder(model, Detector(), {}, force=True)


def test_a_failed_write_leaves_the_old_model(model):
    with pytest.raises(FileNotFoundError):
        write_folder(model, Detector(), {"no/folder": b""}, force=True)
    assert read_manifest(model, Table).threshold == 0.5
    assert [path.name for path in model.parent.iterdir()] == ["m"]
