"""Risk now, from the network down to its hosts."""

from dataclasses import dataclass
from urllib.parse import quote, urlencode

from fastapi import HTTPException, Response
from sqlalchemy import Connection

from vedette.console.access import VIEWER, routers
from vedette.console.desk import Visiting
from vedette.console.views.common import PageNumber
from vedette.console.views.sensors import read_sensors
from vedette.knowledge.activity import count_standings
from vedette.knowledge.schema import ANY, FLEET, Origin
from vedette.knowledge.standings import find_standings
from vedette.outputs.views.tree import BELOW, branches
from vedette.risk import Level, Score

pages, api = routers("Risk")

_MEMBERS = 100  # on a page, of the score at its root
_ROWS_BELOW = {Level.AREA: 20, Level.SUBNET: 40, Level.HOST: 160}


@dataclass(frozen=True, slots=True)
class Ranked:
    site: str
    sensor: str
    score: Score


@dataclass(frozen=True, slots=True)
class Weights:
    danger: dict[str, float]
    importance: dict[str, float]


def network_scores(connection: Connection) -> dict[Origin, Score]:
    """The widest view first: a fleet's if there is one, and otherwise the worst sensor's."""
    found = find_standings(connection, level=Level.NETWORK)
    return dict(sorted(found, key=lambda pair: pair[0] != FLEET))


@api.get("/risk", openapi_extra=VIEWER)
def list_risk(
    visit: Visiting, level: Level = Level.NETWORK, parent: str | None = None, page: PageNumber = 1
) -> list[Ranked]:
    """The latest scores of one level, the highest first, 100 to a page."""
    parents = [parent] if parent else None
    with visit.reading() as connection:
        found = find_standings(
            connection, None, level, parents=parents, limit=_MEMBERS, offset=(page - 1) * _MEMBERS
        )
    return [Ranked(origin.site, origin.sensor, score) for origin, score in found]


@api.get("/risk/weights", openapi_extra=VIEWER)
def risk_weights(visit: Visiting) -> Weights:
    """The AHP weights of families and of assets."""
    model = visit.desk.risk_model
    return Weights(dict(model.danger.weights), dict(model.importance.weights))


@pages.get("/risk", openapi_extra=VIEWER)
def risk_page(
    visit: Visiting,
    of: str = "",
    level: Level = Level.NETWORK,
    name: str = "network",
    page: PageNumber = 1,
) -> Response:
    with visit.reading() as connection:
        views = {f"{origin.site}/{origin.sensor}": origin for origin in network_scores(connection)}
        if of and of not in views:
            raise HTTPException(404, f"No risk is stored for {of}.")
        of = of or next(iter(views), "")
        origin = views.get(of, FLEET)
        root = next((s for _, s in find_standings(connection, origin, level, name=name)), None)
        totals = count_standings(connection, origin)
        scores = _below(connection, origin, root, page) if root else []
        sensors = [
            sensor
            for sensor in read_sensors(connection, visit.now)
            if origin.site in (ANY, sensor.site) and origin.sensor in (ANY, sensor.sensor)
        ]

    def branch_link(score: Score) -> str:
        if origin == FLEET and score.level is Level.AREA:
            return "/risk?" + urlencode({"of": f"{score.name}/{ANY}"})
        further = {"page": page + 1} if score is root else {}
        return "/risk?" + urlencode({"of": of, "level": score.level, "name": score.name, **further})

    if root and level in BELOW:
        totals[BELOW[level], name] -= (page - 1) * _MEMBERS
    site = f"site={quote(origin.site)}&" if origin.site != ANY else ""
    return visit.page(
        "risk-page.html",
        views=views,
        of=of,
        root=root,
        narrowed=level is not Level.NETWORK or page > 1,
        fleet=origin == FLEET,
        branches=branches(root, scores, totals) if root else [],
        branch_link=branch_link,
        host_link=f"/incidents?{site}q=",
        incident_link=lambda id: f"/incident?{site}id={quote(id)}",
        unseen=sum(not sensor.watching for sensor in sensors),
        sensors=len(sensors),
        model=visit.desk.risk_model,
    )


def _below(connection: Connection, origin: Origin, root: Score, page: int) -> list[Score]:
    """A page of the root's members, and the worst few under each of those."""
    scores: list[Score] = []
    parents, level = [root.name], root.level
    while parents and level in BELOW:
        level = BELOW[level]
        if scores:
            each = max(_ROWS_BELOW[level] // len(parents), 3)
            found = [
                pair
                for parent in parents[: _ROWS_BELOW[level] // 3]
                for pair in find_standings(connection, origin, level, parents=[parent], limit=each)
            ]
        else:
            offset = (page - 1) * _MEMBERS
            found = find_standings(
                connection, origin, level, parents=parents, limit=_MEMBERS, offset=offset
            )
        scores += [score for _, score in found]
        parents = [score.name for _, score in found]
    return scores
