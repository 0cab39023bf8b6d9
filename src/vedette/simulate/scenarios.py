"""The catalogue of scenarios, and the conditions under which each is recorded."""

import zlib
from collections.abc import Callable

import numpy as np

from vedette.errors import VedetteError
from vedette.records.packets import SECOND, Table
from vedette.records.recordings import TRUTHS, Recording
from vedette.records.taxonomy import REFLECTOR_PORTS
from vedette.simulate.attacks import exhaustion, floods, intrusion, probing
from vedette.simulate.benign import automation, services, streams, web
from vedette.simulate.dice import Dice
from vedette.simulate.wire import FROM_CLIENT

Scenario = Callable[[Dice], Table]

EPOCH = 1_767_225_600 * SECOND  # recordings begin on the first day of 2026


def _named(*scenarios: Scenario) -> dict[str, Scenario]:
    return {scenario.__name__.replace("_", "-"): scenario for scenario in scenarios}


ATTACKS = {
    **_named(floods.syn_flood, floods.ack_flood, floods.udp_flood, floods.icmp_flood),
    **_named(floods.fragment_flood),
    **{service: floods.reflection(service) for service in (*REFLECTOR_PORTS, "other")},
    **_named(exhaustion.request_flood, exhaustion.upload_flood, exhaustion.slow_headers),
    **_named(exhaustion.slow_body, exhaustion.slow_read, exhaustion.pulsing),
    **_named(probing.spreading, intrusion.beacon_new_connections, intrusion.beacon_one_connection),
    **_named(probing.port_scan, probing.host_sweep, intrusion.guessing, intrusion.spraying),
}
"""Attack scenarios, each under the name of its subtype."""

BENIGN = _named(
    *(web.browsing, web.nat_gateway, web.proxy, web.web_server, web.flash_crowd, web.api_server),
    *(web.gallery, web.crawler, services.dns_server, services.resolver, services.ntp_server),
    *(services.collector, services.monitoring, services.health_checks, services.diagnostics),
    *(services.lan_chatter, services.background_noise, streams.transfer, streams.video),
    *(streams.media, streams.peer_to_peer, streams.rendezvous, streams.remote_calls),
    *(streams.paced_datagrams, services.gateway_arp, services.lookups, automation.fetching_files),
    *(automation.keep_alive, automation.polling, automation.idle_connections),
    *(automation.scripted_logins, automation.data_channels, automation.mail_server),
    *(automation.login_loop, automation.long_session, automation.dead_server),
)
SCENARIOS = {**ATTACKS, **BENIGN}

_BACKGROUNDS = (web.browsing, web.browsing, web.web_server, services.resolver, services.lan_chatter)


def simulate(name: str, seed: int = 0, *, beyond: bool = False, clean: bool = False) -> Recording:
    """Record one scenario.

    With `beyond`, an attack's defining parameters fall outside the ranges used in training. With
    `clean`, the recording is whole, two-way, IPv4 and free of other traffic.
    """
    if name not in SCENARIOS:
        raise VedetteError(f"there is no scenario {name!r}; `vedette simulate --list` names them")
    dice = Dice((zlib.crc32(name.encode()), seed), beyond=beyond)
    packets = SCENARIOS[name](dice)
    if not clean:
        packets = _as_captured(dice, packets, hostile=name in ATTACKS)
    parts = [labelled(packets, name if name in ATTACKS else "benign")]
    if not clean and dice.chance(0.3):
        background = labelled(dice.pick(_BACKGROUNDS)(dice), "benign")
        lead = int(background.packets["time"].max() * dice.between(0, 0.7)) // 1000 * 1000
        parts = [parts[0].shifted(lead), background]
    recording = Recording.merged(parts).shifted(EPOCH + dice.whole(10**7, 10**8) * 1000)
    return recording.as_ipv6() if not clean and dice.chance(0.2) else recording


def labelled(packets: Table, truth: str) -> Recording:
    sign = np.where(packets["marks"] & FROM_CLIENT, 1, -1)
    packets["marks"] &= FROM_CLIENT - 1
    return Recording(packets, (sign * TRUTHS.index(truth)).astype(np.int8))


def _as_captured(dice: Dice, packets: Table, *, hostile: bool) -> Table:
    """Captures lose packets, miss a direction, and start and stop in the middle of things."""
    time, from_client = packets["time"], packets["marks"] & FROM_CLIENT > 0
    kept = ~dice.chances(dice.pick((0, 0, 0, 0.005, 0.05)), len(packets))
    if dice.chance(0.15):
        kept &= from_client
    elif not hostile and dice.chance(0.07):
        kept &= ~from_client
    if dice.chance(0.2):
        kept &= time >= np.quantile(time, dice.between(0, 0.3 if hostile else 0.6))
    if dice.chance(0.3):
        kept &= time <= np.quantile(time, dice.between(0.85 if hostile else 0.65, 1))
    return packets.compress(kept) if kept.any() else packets
