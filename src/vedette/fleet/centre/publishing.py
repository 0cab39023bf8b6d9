"""Handing a model to the fleet. The broker keeps it for sensors that are away or join later."""

import hashlib
from pathlib import Path

from vedette.fleet import subjects as s
from vedette.fleet.centre.home import Home
from vedette.fleet.centre.streams import Poster, declare
from vedette.fleet.codec import decode
from vedette.fleet.connection import connected, hand_over
from vedette.fleet.notices import Release
from vedette.fleet.releases import PART_BYTES, pack
from vedette.records.wording import printable


async def publish(home: Home, model: Path, site: str | None, now: int) -> Release:
    archive = pack(model)
    parts = [archive[first : first + PART_BYTES] for first in range(0, len(archive), PART_BYTES)]
    name = printable(model.resolve().name)
    release = Release(1, name, hashlib.sha256(archive).hexdigest(), len(parts), now)
    async with connected(home.credentials(now)) as client:
        await declare(client, home.settings.centre)
        for number, part in enumerate(parts):
            await hand_over(client, s.model_part(release.digest, number), part)
        poster = Poster(client, home)
        await poster.post(s.post(s.for_site(site) if site else s.EVERYONE, "model"), release)

        posts = [s.post(s.EVERYONE, "model"), *await poster.subjects(s.post("site.*", "model"))]
        bodies = [(await poster.kept(subject)).body for subject in posts]
        wanted = {decode(Release, body).digest for body in bodies if body}
        kept = {subject.split(".")[-2] for subject in await poster.subjects(s.model_part("*", 0))}
        for digest in kept - wanted:
            await client.jetstream().purge_stream(s.NOTICES, subject=s.model_part(digest, "*"))
    return release
