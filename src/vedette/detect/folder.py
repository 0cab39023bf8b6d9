"""A model is a folder of data: `manifest.json` and the files whose digests it lists.

Each kind of model subclasses `Manifest` and gives `kind` a default. Nothing in a folder is
executed or unpickled, and no training library is needed to open one.
"""

import hashlib
import json
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from vedette.config.reading import describe_faults
from vedette.errors import VedetteError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FORMAT = 1
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 16 << 20
MAX_FILE_BYTES = 1 << 30

_KINDS = {
    "table": "it judges rows of a flow table. Use it with `vedette predict`; for a model that "
    "judges packets, run `vedette train` on labelled captures",
    "detector": "it judges packets. Use it with `vedette scan --model`, or evaluate it with "
    "--labels or --benign; for a model that judges rows, run `vedette train` on a table",
}
_FileName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]


class Manifest(BaseModel):
    """What every kind of model records. Keys added by a later release of a format are ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    format: int = FORMAT
    kind: str
    files: dict[_FileName, str] = {}  # each file's SHA-256; `write_folder` fills it


M = TypeVar("M", bound=Manifest)


def read_manifest(folder: Path, shape: type[M]) -> M:
    """Read a folder's manifest as `shape`, refusing a newer format, another kind and damage."""
    path = folder / MANIFEST
    fields = _read_fields(folder)
    if fields["format"] > FORMAT:
        raise VedetteError(
            f"{folder} has model format {fields['format']}, and this release reads up to "
            f"{FORMAT}: upgrade Vedette"
        )
    kind, wanted = fields["kind"], shape.model_fields["kind"].default
    if isinstance(wanted, str) and kind != wanted:
        advice = f": {_KINDS[kind]}" if kind in _KINDS else ""
        raise VedetteError(f"{folder} is a {kind!r} model, not a {wanted!r} model{advice}")
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise VedetteError(f"{path} is damaged: {describe_faults(error)}") from error


def read_file(folder: Path, manifest: Manifest, name: str) -> bytes:
    """Give the bytes of one of the model's files, checked against its digest."""
    if name not in manifest.files:
        raise VedetteError(f"{folder / MANIFEST} is damaged: it does not list {name}")
    data = _read_capped(folder / name, MAX_FILE_BYTES)
    if hashlib.sha256(data).hexdigest() != manifest.files[name]:
        raise VedetteError(f"{folder / name} is damaged: its SHA-256 is not the manifest's")
    return data


def load_graph(data: bytes, name: str, threads: int = 1) -> "InferenceSession":
    """Open an ONNX graph; `name` is for messages. With `threads` 0 it uses every core."""
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as state

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    faults = (state.Fail, state.InvalidArgument, state.InvalidGraph, state.InvalidProtobuf)
    try:
        return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    except (*faults, state.NotImplemented) as error:
        raise VedetteError(f"{name} is not a graph that ONNX Runtime can run: {error}") from error


def check_folder(folder: Path, *, force: bool) -> None:
    """Refuse a model folder that cannot or must not be written. Call it before any long work."""
    if not folder.parent.is_dir():
        raise VedetteError(f"cannot write {folder}: the folder {folder.parent} does not exist")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    try:
        own = {MANIFEST, *(_read_fields(folder).get("files") or ())}
    except VedetteError as error:
        raise VedetteError(f"{folder} exists and is not a model, so it is left alone") from error
    if others := sorted(path.name for path in folder.iterdir() if path.name not in own):
        raise VedetteError(f"{folder} holds {others[0]}, which is no part of the model: move it")
    if not force:
        raise VedetteError(f"{folder} already exists; add --force to replace it")


def write_folder(folder: Path, manifest: M, files: Mapping[str, bytes], *, force: bool) -> M:
    """Write a model whole or not at all, and give the manifest as stored."""
    check_folder(folder, force=force)
    for name, data in files.items():
        if len(data) > MAX_FILE_BYTES:
            raise VedetteError(f"{name} is larger than the {MAX_FILE_BYTES >> 20} MiB allowed")
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    manifest = manifest.model_copy(update={"files": digests})
    folder = folder.resolve()
    new, old = (folder.with_name(f".{secrets.token_hex(4)}.{folder.name}") for _ in range(2))
    new.mkdir()
    try:
        for name, data in files.items():
            (new / name).write_bytes(data)
        (new / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(new, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)
    return manifest


def _read_fields(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not folder.exists():
        raise VedetteError(f"{folder} does not exist")
    if not path.is_file():
        raise VedetteError(f"{folder} is not a model folder: it has no {MANIFEST}")
    try:
        fields = json.loads(_read_capped(path, MAX_MANIFEST_BYTES))
    except (ValueError, RecursionError) as error:
        raise VedetteError(f"{path} is damaged: {error}") from error
    match fields:
        case {"format": int(version), "kind": str()} if version >= 1:
            return dict(fields)
    raise VedetteError(f"{path} is damaged: it does not give a format and a kind")


def _read_capped(path: Path, cap: int) -> bytes:
    if not path.is_file():
        raise VedetteError(f"{path} is missing from the model")
    if path.stat().st_size > cap:
        raise VedetteError(f"{path} is larger than the {cap >> 20} MiB allowed")
    return path.read_bytes()
