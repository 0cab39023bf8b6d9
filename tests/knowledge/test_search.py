import random
from ipaddress import ip_address, ip_network

import pytest

from tests.incidents import T0, event, incident
from vedette.knowledge import search
from vedette.knowledge.incidents import Query, find_incidents, record_events
from vedette.knowledge.schema import Origin
from vedette.knowledge.search import Judged, Search, Sort, Term, search_incidents
from vedette.knowledge.verdicts import give_verdict
from vedette.records.incidents import Phase
from vedette.records.packets import SECOND

KINDS = ["ntp", "port-scan", "guessing"]
PREFIXES = [ip_network(text) for text in ("10.0.0.1", "10.0.0.0/30", "10.0.0.0/8", "11.0.0.0/8")]


def fill(connection, dice):
    for sensor in "ab":
        made = [
            incident(
                dice.choice(KINDS),
                f"10.0.0.{dice.randrange(9)}",
                f"10.0.0.{dice.randrange(9)}",
                start=T0 + dice.randrange(8) * 20 * SECOND,  # with many ties
                severity=dice.randint(1, 4),
                packets=dice.randrange(5),
            )
            for _ in range(30)
        ]
        events = [event(one, dice.choice([Phase.START, Phase.END])) for one in made]
        record_events(connection, Origin("site", sensor), events, {}, T0)
    everything = find_incidents(connection, Query(), limit=None)
    rulings = {one.key: dice.choice([Judged.TRUE, Judged.FALSE, Judged.NONE]) for one in everything}
    for one in everything:
        if (ruling := rulings[one.key]) is not Judged.NONE:
            give_verdict(connection, one, ruling is Judged.TRUE, None, "", "me", T0)
    return rulings


def any_search(dice):
    def maybe(*choices):
        return dice.choice(choices) if dice.random() < 0.25 else None

    query = Query(
        sensor=maybe("a"),
        severity=maybe(1, 3),
        open=maybe(True, False),
        since=maybe(T0 + 60 * SECOND),
        until=maybe(T0 + 100 * SECOND),
    )
    terms = [
        Term(
            dice.sample(KINDS, dice.randrange(2)), dice.sample(PREFIXES, n % 2 + 1), maybe("a", "1")
        )
        for n in range(dice.randrange(3))
    ]
    return Search(query, terms, maybe(*Judged), dice.choice(list(Sort)), dice.random() < 0.5)


def plainly(connection, wanted, rulings):
    def means(term, one):
        hosts = [ip_address(one.attackers[0].address), ip_address(one.targets[0])]
        within = any(host in prefix for host in hosts for prefix in term.hosts)
        return within or one.subtype in term.subtypes or one.id.startswith(term.id or "-")

    def place(stored):
        one = stored.incident
        firsts = {"start": [one.start], "severity": [-one.severity, one.start]}
        return *firsts.get(wanted.sort, [one.packets]), stored.key

    matching = [
        stored
        for stored in find_incidents(connection, wanted.query, limit=None)
        if all(means(term, stored.incident) for term in wanted.terms)
        and wanted.judged
        in (None, ruling := rulings[stored.key], ruling != "false" and "not-false")
    ]
    return [stored.key for stored in sorted(matching, key=place, reverse=wanted.descending)]


@pytest.mark.parametrize(("few", "many"), [(1000, 1000), (20, 40), (0, 0)])
def test_every_plan_pages_through_what_a_plain_filter_gives(database, monkeypatch, few, many):
    monkeypatch.setattr(search, "FEW", few)
    monkeypatch.setattr(search, "MANY", many)
    dice = random.Random(few)
    with database.transaction(write=True) as connection:
        rulings = fill(connection, dice)
        for _ in range(40):
            wanted = any_search(dice)
            expected, pages = plainly(connection, wanted, rulings), []
            while not pages or pages[-1].next:
                pages.append(search_incidents(connection, wanted, 7, pages and pages[-1].next))
            assert [stored.key for page in pages for stored in page.found] == expected, wanted
            assert {page.total for page in pages} <= {None, len(expected)}
