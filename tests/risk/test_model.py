import math

import pytest
from rich.console import Console

from tests.incidents import T0, incident
from vedette.config import Settings
from vedette.outputs.risk import risk_view
from vedette.records.incidents import Standing
from vedette.records.packets import SECOND
from vedette.risk import RiskModel, assess

HOUR = 3600 * SECOND


def settings(**network):
    return Settings.model_validate({"network": network})


def test_nothing_is_at_risk_without_incidents():
    picture = assess([], Settings())
    assert (picture.network.value, picture.network.band, picture.hosts) == (0, "none", ())


def test_a_host_follows_the_formula_and_decays():
    model, flood = RiskModel(Settings()), incident()
    danger = model.danger.weights["application-ddos"] / max(model.danger.weights.values())
    during, later = (model.at([flood], t).hosts[0] for t in (T0, flood.end + HOUR // 2))
    assert during.value == pytest.approx(1 - math.exp(-1.5 * danger))
    assert later.pressure == pytest.approx(during.pressure / 2)
    assert [(p.name, p.share, p.incidents) for p in during.parts] == [
        ("application-ddos", 1, (flood.id,))
    ]
    assert model.at([flood], T0 - 1).hosts == model.at([flood], T0 + 6 * HOUR).hosts == ()


def test_quiet_hosts_do_not_average_a_critical_one_away():
    known = settings(assets=[{"address": "192.0.2.10", "importance": "critical"}])
    noise = [incident("port-scan", target=f"192.0.2.{n}") for n in range(20, 250)]
    alone = assess([incident()], known).network
    assert assess([incident(), *noise], known).network.value >= alone.value > 0.95
    assert alone.value > assess([incident()], Settings()).network.value


def test_background_scanning_never_adds_up_to_a_flood():
    scans = [
        incident("port-scan", f"198.51.100.{n}", f"192.0.2.{host}")
        for n in range(50)
        for host in range(50)
    ]
    assert assess(scans, Settings()).network.value < assess([incident()], Settings()).network.value


def test_each_score_is_taken_at_its_own_peak():
    early, late = incident(), incident("guessing", target="192.0.2.11", start=T0 + 24 * HOUR)
    picture = assess([early, late], Settings())
    assert [(s.name, s.time) for s in picture.hosts] == [
        ("192.0.2.10", early.start),
        ("192.0.2.11", late.start),
    ]
    assert picture.network.value == picture.hosts[0].value


@pytest.mark.parametrize(
    ("made", "home", "at_risk"),
    [
        (incident("beacon-one-connection", "192.0.2.5", "203.0.113.1"), [], ["192.0.2.5"]),
        (incident("guessing", "192.0.2.5", "203.0.113.1"), ["192.0.2.0/24"], ["192.0.2.5"]),
        (incident("guessing", "192.0.2.5"), ["192.0.2.0/24"], ["192.0.2.10", "192.0.2.5"]),
        (
            incident("syn-flood", "192.0.2.5", standing=Standing.UNVERIFIED),
            ["192.0.2.0/24"],
            ["192.0.2.10"],
        ),
        (incident(target="203.0.113.1"), ["192.0.2.0/24"], []),
        (incident(target="2001:db8::1"), ["2001:db8::/32"], ["2001:db8::1"]),
    ],
)
def test_whose_risk_it_is(made, home, at_risk):
    assert [host.name for host in assess([made], settings(home_networks=home)).hosts] == at_risk


def test_subnets_and_areas_are_named_weighed_and_shown_as_text():
    known = settings(
        areas={"dmz": "high"},
        subnets=[{"prefix": "192.0.2.0/25", "name": "[red]web\x1b", "area": "dmz"}],
    )
    picture = assess([incident(), incident(target="192.0.2.200")], known)
    assert [(p.name, round(p.share, 2)) for p in picture.network.parts] == [
        ("dmz", 0.89),
        ("default", 0.11),
    ]
    console = Console(width=100)
    with console.capture() as shown:
        console.print(risk_view(picture))
    assert "192.0.2.0/25 ([red]web\ufffd)" in shown.get()
    assert "dmz 89% (weight 2)" in shown.get()
