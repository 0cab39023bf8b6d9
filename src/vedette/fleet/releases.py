"""Model folders as the archives in which they travel."""

import hashlib
import io
import zipfile
from pathlib import Path

from vedette.detect.folder import MANIFEST, read_file
from vedette.detect.model import load_model
from vedette.errors import VedetteError
from vedette.fleet.codec import MessageError
from vedette.fleet.notices import Release

PART_BYTES = 256 << 10
MAX_ARCHIVE_BYTES = 64 << 20


def pack(folder: Path) -> bytes:
    """The same model always gives the same bytes. One that a sensor would refuse is refused."""
    manifest = load_model(folder).manifest
    files = {name: read_file(folder, manifest, name) for name in sorted(manifest.files)}
    files[MANIFEST] = (folder / MANIFEST).read_bytes()
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, data in files.items():
            writer.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    if archive.tell() > MAX_ARCHIVE_BYTES:
        raise VedetteError(f"{folder} packs to more than the {MAX_ARCHIVE_BYTES >> 20} MiB allowed")
    return archive.getvalue()


def unpack(release: Release, archive: bytes, folder: Path) -> None:
    """Nothing in the archive is looked at unless it is the one that the centre signed."""
    if hashlib.sha256(archive).hexdigest() != release.digest:
        raise MessageError("its files are not the ones that the centre signed")
    with zipfile.ZipFile(io.BytesIO(archive)) as reader:
        reader.extractall(folder)
    load_model(folder)
