"""Versions of the model, its detectors, and the feature graph."""

from dataclasses import dataclass

from fastapi import HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import insert

from vedette.console.access import ADMINISTRATOR, VIEWER, Done, routers
from vedette.console.desk import Visiting
from vedette.console.views.blocks import when_obeyed
from vedette.detect.folder import read_manifest
from vedette.detect.model import DEFAULT_MODEL, DetectorManifest
from vedette.features.behaviour.catalogue import DESCRIPTIONS
from vedette.knowledge.activity import enrolments, sensor_origins
from vedette.knowledge.detectors import find_records, recent_accuracy
from vedette.knowledge.graph import find_graph
from vedette.knowledge.responses import pending_orders
from vedette.knowledge.schema import Origin, orders
from vedette.knowledge.versions import Version, find_versions, roll_back
from vedette.outputs.views.graph import draw_graph
from vedette.records.taxonomy import DETECTED_FAMILIES, Family

pages, api = routers("Models")


@dataclass(frozen=True, slots=True)
class ModelVersion:
    site: str
    sensor: str
    version: Version


@dataclass(frozen=True, slots=True)
class GraphEdge:
    family: str
    subtype: str
    feature: str
    weight: float


class Choice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    number: int = Field(ge=0, lt=2**31, description="0 is the model that the others descend from.")


@api.get("/models", openapi_extra=VIEWER)
def list_versions(visit: Visiting) -> list[ModelVersion]:
    """Every version, learned or published, the latest first. Where none is active, 0 is in use."""
    with visit.reading() as connection:
        return [ModelVersion(o.site, o.sensor, v) for o, v in find_versions(connection, None)]


@api.put("/models/{site}/{sensor}/active", openapi_extra=ADMINISTRATOR)
def use_version(visit: Visiting, site: str, sensor: str, choice: Choice) -> Done:
    """Roll a sensor's model back, or forward again. A running sensor follows within seconds."""
    origin, number = Origin(site, sensor), choice.number
    with visit.acting("use model version", f"{number} at {site}/{sensor}") as connection:
        revoked = enrolments(connection).get(origin)
        if revoked is None:  # not a fleet's sensor, so this is its own knowledge base
            roll_back(connection, origin, number)
            return Done(message=f"Version {number} is now in use.")
        if revoked:
            raise HTTPException(409, "That sensor is revoked, so it takes no orders.")
        usable = [one.number for _, one in find_versions(connection, origin) if not one.objection]
        if number not in (0, *usable):
            raise HTTPException(409, f"That sensor has no usable version {number}.")
        order = origin.row(visit.now, action="rollback", subject=str(number), actor=visit.actor)
        connection.execute(insert(orders), order)
        when = when_obeyed(connection, origin, visit.now)
    return Done(message=f"Asking for version {number}{when}.")


@api.get("/graph", openapi_extra=VIEWER)
def feature_graph(visit: Visiting) -> list[GraphEdge]:
    """The features that tell each kind of attack from harmless traffic, weighted from 0 to 1."""
    with visit.reading() as connection:
        return [GraphEdge(*edge) for edge in find_graph(connection)]


@pages.get("/models", openapi_extra=VIEWER)
def models_page(visit: Visiting, of: str = "", family: Family = DETECTED_FAMILIES[0]) -> Response:
    settings = visit.desk.settings
    own = Origin(settings.sensor.site, settings.sensor.name)
    with visit.reading() as connection:
        versions = find_versions(connection, None)
        origins = [*(origin for origin, _ in versions), *sensor_origins(connection)] or [own]
        choices = {f"{origin.site}/{origin.sensor}": origin for origin in origins}
        of = of if of in choices else next(iter(choices))
        origin = choices[of]
        edges = find_graph(connection)
        accuracy, records = (
            recent_accuracy(connection, origin, visit.now),
            find_records(connection, origin),
        )
        remote = origin in enrolments(connection)
        asked = [o.subject for o in pending_orders(connection, origin) if o.action == "rollback"]
    return visit.page(
        "models.html",
        choices=choices,
        remote=remote,
        asked=asked,
        of=of,
        versions=[version for owner, version in versions if owner == origin],
        base=settings.detection.model,
        manifest=read_manifest(settings.detection.model or DEFAULT_MODEL, DetectorManifest),
        accuracy=accuracy,
        records=records,
        family=family,
        graph=draw_graph([edge[1:] for edge in edges if edge.family == family]),
        graphed=bool(edges),
        meanings=DESCRIPTIONS,
    )
