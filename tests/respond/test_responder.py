from dataclasses import replace

from tests.incidents import T0, event, incident
from vedette.config import Settings
from vedette.errors import VedetteError
from vedette.records.incidents import Phase, Standing
from vedette.records.packets import SECOND
from vedette.records.responses import Action
from vedette.respond.host import Host
from vedette.respond.nftables import Held
from vedette.respond.responder import Responder

ROUTER = Host(forwards=frozenset({4, 6}))


class Firewall:
    """Holds what it is given, unless it is broken. `test_kernel.py` tests the real one."""

    rules, broken = 1, False

    def __init__(self):
        self.held, self.expiries = {}, []

    def read(self):
        if self.broken:
            raise VedetteError("nft failed")
        return Held(dict(self.held), 1)

    def add(self, blocks, now):
        self.expiries += [block.expires for block in blocks]
        self.held = self.read().drops | {block.id: (0, 0) for block in blocks}

    def replace(self, blocks, spared, rate, now):
        self.expiries = [block.expires for block in blocks]
        self.held = {block.id: (block.dropped_packets, block.dropped_bytes) for block in blocks}


def settings(**response):
    return Settings(network={"home_networks": ["192.0.2.0/24"]}, response=response)


def attacked(firewall=None, host=ROUTER, **response):
    responder = Responder(settings(**response), lambda: host, firewall)
    responder.consider([event(incident())], T0)
    return responder


def actions(responder):
    return [response.action for response in responder.take_outcome().responses]


def test_without_a_firewall_a_block_is_only_decided():
    responder = attacked()
    (block,) = responder.active.values()
    assert (block.state(T0), actions(responder)) == ("decided", [Action.DECIDE])
    assert "--enforce" in block.note


def test_a_block_is_enforced_only_while_the_kernel_holds_it():
    firewall = Firewall()
    firewall.broken = True
    responder = attacked(firewall)
    assert (actions(responder), responder.trouble) == ([Action.DECIDE], "nft failed")
    firewall.broken = False
    responder.tick(T0 + 3 * SECOND)
    assert (actions(responder), responder.trouble, len(firewall.held)) == ([Action.ENFORCE], "", 1)


def test_a_target_whose_traffic_goes_elsewhere_is_not_called_enforced():
    firewall = Firewall()
    assert actions(attacked(firewall, Host())) == [Action.DECIDE]
    responder = attacked(firewall)
    responder.mirrored = True
    responder.tick(T0 + 3 * SECOND)
    assert (actions(responder), firewall.held) == ([Action.ENFORCE, Action.DECIDE], {})


def test_repeat_offenders_are_blocked_longer_up_to_a_limit_and_then_forgiven():
    responder, now, lengths = Responder(settings(max_block_seconds=20_000), Host), T0, []
    for pause in (1, 1, 1, 8 * 86_400, 1):
        responder.consider([event(incident(start=now))], now)
        (block,) = responder.active.values()
        lengths.append((block.expires - now) // SECOND)
        now = block.expires + pause * SECOND
    assert lengths == [600, 2400, 9600, 20_000, 600]


def test_an_attack_that_stopped_during_its_block_is_not_punished_twice():
    responder = attacked()
    responder.consider([event(incident(), Phase.UPDATE)], T0 + 700 * SECOND)
    assert (actions(responder), responder.active) == ([Action.DECIDE, Action.EXPIRE], {})


def test_a_block_is_renewed_only_on_fresh_proof():
    responder, later = attacked(), T0 + 700 * SECOND
    going_on = incident(end=later)
    responder.consider([event(going_on, Phase.UPDATE)], later)
    assert not responder.active
    again = replace(going_on, attackers=(replace(going_on.attackers[0], proven_at=later),))
    responder.consider([event(again, Phase.UPDATE)], later)
    assert [block.offence for block in responder.active.values()] == [2]


def test_a_blocked_sources_retries_earn_everyone_else_no_rate_limit():
    responder = attacked(rate_limit=100)
    responder.consider([event(incident("syn-flood", standing=Standing.UNVERIFIED))], T0)
    assert [rule.measure for rule in responder.active] == ["block"]


def test_a_rate_limit_lasts_without_a_gap_while_its_flood_does():
    firewall, flood = Firewall(), incident("syn-flood", standing=Standing.UNVERIFIED)
    responder = Responder(settings(rate_limit=100), lambda: ROUTER, firewall)
    for now in range(T0, T0 + 200 * SECOND, 5 * SECOND):
        responder.consider([event(replace(flood, end=now), Phase.UPDATE)], now)
        responder.settle_lifts(now)
        (expiry,) = firewall.expiries
        assert now + 5 * SECOND < expiry <= now + 60 * SECOND
    assert set(actions(responder)) == {Action.WITHHOLD, Action.ENFORCE}
    responder.tick(now + 61 * SECOND)
    assert not responder.active


def test_blocks_are_capped_and_the_reason_is_recorded_once():
    responder = Responder(settings(max_blocks=3), Host)
    made = incident(source=[f"198.51.100.{n}" for n in range(10)])
    responder.consider([event(made), event(made, Phase.UPDATE)], T0)
    assert len(responder.active) == 3
    assert actions(responder).count(Action.WITHHOLD) == 1


def test_a_lifted_block_stays_lifted_until_an_operator_orders_it_back():
    firewall = Firewall()
    responder = attacked(firewall)
    responder.lift(list(firewall.held), "ana", T0 + 2 * SECOND)
    responder.settle_lifts(T0 + 2 * SECOND)
    going_on = replace(incident(), end=T0 + 60 * SECOND)
    responder.consider([event(going_on, Phase.UPDATE)], T0 + 60 * SECOND)
    assert not firewall.held
    responder.block(going_on, "ana", T0 + 61 * SECOND)
    trail = [(one.action, one.actor) for one in responder.take_outcome().responses]
    assert trail[1:] == [(Action.LIFT, "ana"), (Action.ENFORCE, "ana")]


def test_the_allow_list_and_a_new_ssh_peer_lift_a_live_block():
    firewall, host = Firewall(), Host(forwards=frozenset({4}))
    attacked(firewall).reconfigure(settings(allow=["198.51.100.7"]), T0 + SECOND)
    assert not firewall.held
    responder = attacked(firewall, host)
    host.protected["198.51.100.7"] = "an operator's SSH peer"
    responder.tick(T0 + 3 * SECOND)
    assert (firewall.held, actions(responder)[-1]) == ({}, Action.LIFT)


def test_a_restart_puts_back_what_the_kernel_lost_and_removes_what_is_unknown():
    (block,) = attacked(Firewall()).active.values()
    firewall = Firewall()
    firewall.held = {"stranger": (1, 1)}
    Responder(settings(), lambda: ROUTER, firewall).restore([block], T0 + 5 * SECOND)
    assert list(firewall.held) == [block.id]


def test_a_block_from_a_piped_capture_is_never_enforced_by_a_later_run():
    piped, firewall = Responder(settings(), lambda: ROUTER, piped=True), Firewall()
    piped.consider([event(incident())], T0)
    later = Responder(settings(), lambda: ROUTER, firewall)
    later.restore(piped.active.values(), T0 + SECOND)
    assert (firewall.held, actions(later)) == ({}, [Action.LIFT])
    later.consider([event(incident(start=T0 + 2 * SECOND))], T0 + 3 * SECOND)
    assert [(block.enforced, block.offence) for block in later.active.values()] == [(True, 1)]
