"""A knowledge base with something for every view to show, and text that must stay text."""

import math
import time
from dataclasses import replace

from tests.incidents import event, incident
from vedette.config import Settings
from vedette.knowledge import history
from vedette.knowledge.graph import Edge, keep_graph
from vedette.knowledge.incidents import Query, find_incidents
from vedette.knowledge.journal import Changes
from vedette.knowledge.responses import record_changes
from vedette.knowledge.schema import Origin
from vedette.knowledge.versions import Version, record_version
from vedette.records.health import Fault, Link, Resources, Status
from vedette.records.incidents import Driver, Phase, Standing
from vedette.records.packets import SECOND
from vedette.records.responses import Action, Block, Measure, Response, Rule
from vedette.risk import RiskModel
from vedette.risk.tracker import history_of

HOSTILE = "<img src=x onerror=alert(1)>\"'</script>"
MINUTE = 60 * SECOND
GATEWAY, ANNEXE = Origin("office", "gateway"), Origin("office", "annexe")


def settings(name="Web shop", **console):
    assets = [
        {"address": "192.0.2.10", "name": name, "importance": "high"},
        {"address": "192.0.2.53", "name": "DNS server"},
    ]
    subnets = [{"prefix": "192.0.2.0/24", "name": "DMZ", "area": "headquarters"}]
    network = {"assets": assets, "subnets": subnets}
    return Settings.model_validate({"network": network, "console": console})


def store(database, made, *, origin=GATEWAY, phase=Phase.START, **changes):
    """Store an incident, and give its key."""
    entry = Changes(events=(event(made, phase, made.end),), **changes)
    with database.transaction(write=True) as connection:
        record_changes(connection, origin, [entry], time.time_ns())
        return find_incidents(connection, Query(id=made.id, sensor=origin.sensor))[0].key


def beat(database, origin=GATEWAY, age=0, **changes):
    now = time.time_ns() - age
    links = (Link("wan", 81_000_000, 10**10, 1200),)
    status = Status(origin.sensor, now - 600 * MINUTE, now, True, links=links, site=origin.site)
    busy = {"packet_rate": 4200, "bit_rate": 21e6, "cpu": 0.04, "memory": 231_000_000, "risk": 0.8}
    with database.transaction(write=True) as connection:
        history.record_status(connection, origin, replace(status, **busy | changes), now)


def fill(database, text="a short note"):
    """Give the key of an open request flood, whose source is blocked."""
    now = time.time_ns()
    drivers = (
        Driver("connection_rate", "new connections a second", 412, 0.1, 9, 3),
        Driver("sources", "distinct sources for each connection", 0.002, 0.2, 1, 1),
    )
    flood = incident(start=now - 4 * MINUTE, end=now, drivers=drivers, packets=640_000)
    flood = replace(flood, path=("gate", "network-ddos", "application-ddos"))
    ended = [
        incident("port-scan", "198.51.100.23", "192.0.2.22", start=now - 52 * MINUTE),
        incident("guessing", "198.51.100.23", "192.0.2.22", start=now - 45 * MINUTE, severity=1),
        incident("ntp", "203.0.113.9", "192.0.2.53", Standing.REFLECTOR, now - 30 * MINUTE),
        incident("host-sweep", "2001:db8:1:2:3:4:5:66", "2001:db8::10", start=now - 20 * MINUTE),
    ]
    for made in ended:
        store(database, made, phase=Phase.END)
    beacon = incident(
        "beacon-new-connections", "10.0.4.57", "203.0.113.99", start=now - 40 * MINUTE
    )
    beacon = replace(beacon, end=now)
    store(database, beacon, origin=ANNEXE)
    rule = Rule(Measure.BLOCK, "192.0.2.10", "198.51.100.7")
    began = flood.detected
    block = Block("b10c", flood.id, rule, began, now + 6 * MINUTE, 2, True, dropped_packets=51_200)
    response = Response("r1", began, Action.ENFORCE, flood.id, block.id, f"{rule} for 600 s")
    key = store(database, flood, blocks=(block,), responses=(response,))

    beat(database)
    beat(database, ANNEXE, faults=(Fault("drops", "wan", text),), enforcing=False, risk=0.1)
    beat(database, Origin("office", "warehouse"), age=9 * MINUTE)
    scores = history_of(RiskModel(settings(text)), [*ended, beacon, flood], now - 60 * MINUTE, now)
    traffic = [
        Resources(now - n * 10 * SECOND, 10, None, None, _packets(n), 0, 0, 0.1, 1, 1, {})
        for n in range(380)
    ]
    scored = {"attacks": 240, "found": 238, "harmless": 900, "alerting": 3}
    with database.transaction(write=True) as connection:
        history.record_risk(connection, GATEWAY, scores, now)
        history.record_resources(connection, GATEWAY, traffic, now)
        for number, objection in ((1, ""), (2, "it lost 9 of the plain attacks")):
            version = Version(
                number, number - 1, "", text, objection, "ops", scored, number < 2, now
            )
            record_version(connection, GATEWAY, version)
        features = ("packet_rate", "sources", "fan", "held", "span", "ttl_entropy")
        edges = [
            Edge("network-ddos", subtype, feature, 1 / (1 + (n + m) % 5 / 4))
            for n, subtype in enumerate(("syn-flood", "ack-flood", "udp-flood"))
            for m, feature in enumerate(features[n : n + 4])
        ]
        keep_graph(connection, edges)
    return key


def _packets(stretches_ago):
    usual = 9000 + 2000 * math.sin(stretches_ago / 17) + 900 * math.sin(stretches_ago * 1.7)
    return int(usual + 27_000 * (stretches_ago < 24) + 40_000 * (stretches_ago == 179))
