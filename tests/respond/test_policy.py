from dataclasses import replace

import pytest

from tests.incidents import incident
from vedette.config import Settings
from vedette.records.incidents import Attacker, Standing
from vedette.records.responses import Measure, Rule
from vedette.respond.host import Host
from vedette.respond.policy import Policy

SOURCE, TARGET = "198.51.100.7", "192.0.2.10"


def propose(made, host=None, ordered=False, **response):
    settings = Settings(network={"home_networks": ["192.0.2.0/24"]}, response=response)
    return Policy(settings).propose(made, host or Host(), ordered=ordered)


def test_a_proven_source_is_blocked_only_towards_the_target_that_it_shook_hands_with():
    made = incident(targets=(TARGET, "192.0.2.11"))
    forged = Attacker("203.0.113.5", Standing.UNVERIFIED)
    proposal = propose(replace(made, attackers=(forged, *made.attackers)))
    assert proposal.rules == [Rule(Measure.BLOCK, TARGET, SOURCE)]
    assert proposal.withheld == {"the source may be forged": 1}


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    ("made", "options", "reason"),
    [
        (incident("syn-flood", standing=Standing.UNVERIFIED), {}, "may be forged"),
        (incident("dns", standing=Standing.REFLECTOR), {}, "reflector"),
        (incident(), {"allow": ["198.51.100.0/28"]}, "allow-list"),
        (incident(), {"host": Host({SOURCE: "a gateway"})}, "a gateway"),
        (incident(source="192.0.2.99"), {}, "home address"),
        (incident(source="2001:db8::1"), {}, "inside IPv6"),
        (incident(target="203.0.113.1"), {}, "outside home_networks"),
    ],
)
def test_no_order_overrides_a_rule_of_safety(made, options, reason, ordered):
    proposal = propose(made, ordered=ordered, **options)
    assert not proposal.rules
    assert reason in next(iter(proposal.withheld))


@pytest.mark.parametrize(
    "made", [incident("unknown"), incident("beacon-one-connection"), incident(confidence=0.3)]
)
def test_doubtful_incidents_only_alert_until_an_operator_orders_a_block(made):
    assert not propose(made).rules
    assert propose(made, ordered=True).rules


def test_home_addresses_can_be_blocked_by_choice():
    assert propose(incident(source="192.0.2.99"), block_home_addresses=True).rules


@pytest.mark.parametrize(
    ("subtype", "port", "rules"),
    [
        ("syn-flood", 80, [Rule(Measure.LIMIT_SYN, TARGET, port=80)]),
        ("udp-flood", 53, [Rule(Measure.LIMIT_UDP, TARGET, port=53)]),
        ("icmp-flood", None, [Rule(Measure.LIMIT_PING, TARGET)]),
        ("ntp", 80, [Rule(Measure.LIMIT_REFLECTION, TARGET, port=123)]),
        ("udp-flood", None, []),
        ("ack-flood", 80, []),
    ],
)
def test_a_forged_flood_gets_a_narrow_limit_or_none(subtype, port, rules):
    made = incident(subtype, standing=Standing.UNVERIFIED, port=port)
    assert propose(made, rate_limit=100).rules == rules
    assert not propose(made).rules
