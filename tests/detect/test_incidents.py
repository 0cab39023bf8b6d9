from dataclasses import replace

import pytest

from tests import scenes
from tests.scenes import GUESSER, SCANNER, SERVER, events_in, incidents_in
from vedette.config.detection import DetectionSettings
from vedette.detect.case import Case
from vedette.detect.membership import belonging
from vedette.records import packets as p
from vedette.records.incidents import Phase, Standing
from vedette.records.packets import SECOND
from vedette.records.recordings import Recording, join_packets
from vedette.records.taxonomy import Family
from vedette.simulate.scenarios import EPOCH


def test_a_scan_lists_the_ports_that_answered():
    (scan,) = incidents_in(scenes.port_scan())
    assert (scan.subtype, scan.targets, scan.technique) == ("port-scan", (SERVER,), "T1046")
    assert [(one.address, one.standing) for one in scan.attackers] == [
        (SCANNER, Standing.UNVERIFIED)
    ]
    assert tuple(endpoint.port for endpoint in scan.answered) == scenes.OPEN_PORTS
    assert "500 TCP ports" in scan.evidence
    assert scan.drivers


@pytest.mark.parametrize("lucky", [False, True])
def test_guessing_is_proven_and_says_whether_it_may_have_got_in(lucky):
    (guessing,) = incidents_in(scenes.guessing(lucky=lucky))
    (attacker,) = guessing.attackers
    assert (guessing.subtype, guessing.port, guessing.connections) == ("guessing", 22, 60)
    assert (attacker.address, attacker.proven_against) == (GUESSER, (SERVER,))
    assert [flow.server_bytes > 100_000 for flow in guessing.possible_successes] == [True] * lucky
    assert (guessing.severity == 1) == lucky


def test_a_flood_from_forged_sources_is_one_incident_with_its_whole_volume():
    (flood,) = incidents_in(scenes.syn_flood(20_000, 2000))
    assert (flood.subtype, flood.targets, flood.port) == ("syn-flood", (SERVER,), 80)
    assert flood.packets == pytest.approx(20_000, rel=0.01)
    assert flood.attacker_count == pytest.approx(20_000, rel=0.01)
    assert flood.peak_packet_rate == pytest.approx(2000, rel=0.05)
    assert {attacker.standing for attacker in flood.attackers} == {Standing.UNVERIFIED}


def test_a_flood_in_an_honest_clients_name_does_not_borrow_its_handshakes():
    framed = "198.51.100.99"
    incidents = incidents_in(scenes.visits(framed), scenes.syn_flood(source=framed, after=10))
    assert "syn-flood" in {incident.subtype for incident in incidents}
    standings = {one.standing for incident in incidents for one in incident.attackers}
    assert standings == {Standing.UNVERIFIED}


def test_handshakes_inside_a_tunnel_prove_nothing():
    guessing = scenes.guessing()
    guessing.packets["marks"] |= p.TUNNELLED
    (incident,) = incidents_in(guessing)
    assert incident.attackers[0].standing is Standing.UNVERIFIED


def test_a_burst_shorter_than_a_window_at_the_end_is_judged():
    (flood,) = incidents_in(scenes.syn_flood(600, 10_000))
    assert flood.subtype == "syn-flood"


def test_attacks_far_apart_in_time_are_separate_incidents():
    first, second = incidents_in(scenes.syn_flood(), scenes.syn_flood(after=3600))
    assert second.start - first.start == pytest.approx(3600 * SECOND, abs=SECOND)
    assert second.packets == pytest.approx(5000, rel=0.05)


@pytest.mark.parametrize(
    ("attack", "seconds"), [(scenes.syn_flood, 2), (scenes.port_scan, 5), (scenes.guessing, 60)]
)
def test_the_first_alert_is_prompt_and_the_end_follows(attack, seconds):
    events = events_in(attack().packets, updates=True)
    assert events[0].time - EPOCH <= seconds * SECOND
    phases = [event.phase for event in events]
    assert phases == [Phase.START, *[Phase.UPDATE] * (len(phases) - 2), Phase.END]
    assert len({event.incident.id for event in events}) == 1


@pytest.mark.parametrize("ahead", [200, 10**9])
@pytest.mark.parametrize("strays", [1, 10])
def test_packets_stamped_in_the_future_do_not_split_an_incident(ahead, strays):
    packets = scenes.syn_flood(10_000).packets
    packets["time"][5500 : 5500 + strays] += ahead * SECOND
    for batch in (None, 5501):
        (end,) = events_in(packets, batch)
        assert end.incident.packets == pytest.approx(10_000, rel=0.01)
        assert end.incident.end - end.incident.start <= 10 * SECOND


def test_a_last_packet_stamped_in_the_future_does_not_split_a_slow_scan():
    scan = scenes.port_scan(200, 1 / 6)
    packets = scan.packets[scan.packets["flags"] == p.SYN]
    packets["time"][-1] += 12 * 3600 * SECOND
    (end,) = events_in(packets)
    assert end.incident.end - EPOCH <= 1200 * SECOND


@pytest.mark.parametrize("batch", [None, 7, 1000])
def test_a_clock_set_back_dates_what_follows_and_revives_nothing(batch):
    lull = scenes.visits("198.51.100.99", 200, rate=0.5).shifted(60 * SECOND)
    parts = scenes.syn_flood(3000), lull, scenes.syn_flood(3100, after=5)
    events = events_in(join_packets(part.packets for part in parts), batch)
    spans = [(e.incident.start - EPOCH, e.incident.end - EPOCH) for e in events]
    assert [(round(start / SECOND), round(end / SECOND)) for start, end in spans] == [
        (0, 3),
        (5, 8),
    ]


def _unreachables(count, rate):
    errors = scenes.syn_flood(count, rate, after=4)
    for field, value in {"protocol": p.ICMP, "src_port": 3, "dst_port": 3, "flags": 0}.items():
        errors.packets[field] = value
    errors.packets["header"], errors.packets["payload"] = 8, 28
    return errors


def test_icmp_errors_are_an_echo_of_a_larger_flood_and_of_nothing_else():
    def protocols(*attacks):
        return sorted(incident.protocol for incident in incidents_in(*attacks))

    assert protocols(_unreachables(2000, 400)) == ["ICMP"]
    assert protocols(_unreachables(2000, 400), scenes.syn_flood(10_000)) == ["TCP"]
    assert protocols(_unreachables(50_000, 3000), scenes.syn_flood(3000)) == ["ICMP", "TCP"]
    assert protocols(_unreachables(2000, 400), scenes.port_scan(5000, 1000)) == ["ICMP", "TCP"]


def _three_at_once(flood):
    return scenes.port_scan(200, 10, after=5), scenes.guessing(24, after=2), flood


def test_results_do_not_depend_on_batch_size_or_hash_key():
    packets = Recording.merged(_three_at_once(scenes.syn_flood(3000, 200))).packets
    whole = events_in(packets, updates=True)
    assert len({event.incident.id for event in whole}) == 3
    for batch in (1, 97, 4096):
        assert events_in(packets, batch, updates=True) == whole


def test_a_flood_of_a_million_sources_hides_neither_a_scan_nor_guessing():
    attacks = _three_at_once(scenes.syn_flood(1_000_000, 20_000))
    incidents = incidents_in(*attacks, batch=65_536, settings=DetectionSettings())
    by_subtype = {incident.subtype: incident for incident in incidents}
    assert sorted(one.subtype for one in incidents) == ["guessing", "port-scan", "syn-flood"]
    assert by_subtype["port-scan"].attackers[0].address == SCANNER
    assert by_subtype["guessing"].attackers[0].address == GUESSER
    assert by_subtype["syn-flood"].packets == pytest.approx(1_000_000, rel=0.02)


def test_full_tables_shed_and_still_detect():
    tiny = DetectionSettings(max_connections=4096, max_windows=4096)
    incidents = incidents_in(*_three_at_once(scenes.syn_flood(100_000, 2500)), settings=tiny)
    assert "syn-flood" in {incident.subtype for incident in incidents}
    assert max(one.connections for one in incidents) == pytest.approx(100_000, rel=0.1)


@pytest.mark.parametrize("attack", [scenes.syn_flood, scenes.port_scan, scenes.guessing])
def test_addresses_clocks_and_ip_version_change_no_verdict(attack):
    def verdicts(recording):
        return [(one.subtype, one.confidence, one.packets) for one in incidents_in(recording)]

    plain = attack()
    expected = verdicts(plain)
    assert verdicts(plain.readdressed(0x5A5A_5A5A)) == expected
    assert verdicts(plain.shifted(10**8 * SECOND)) == expected
    assert verdicts(plain.as_ipv6()) == expected


def test_ordinary_visits_raise_nothing():
    visits = scenes.visits("198.51.100.99", 200)
    assert incidents_in(visits) == []
    assert incidents_in(replace(visits, packets=visits.packets[:0], truth=visits.truth[:0])) == []


def test_a_scan_ends_before_the_guessing_that_follows_it(monkeypatch):
    monkeypatch.setattr(scenes, "GUESSER", SCANNER)
    incidents = incidents_in(scenes.port_scan(), scenes.guessing(after=100))
    ends = {incident.subtype: (incident.end - EPOCH) / SECOND for incident in incidents}
    assert ends == {"port-scan": pytest.approx(5, abs=1), "guessing": pytest.approx(205, abs=5)}


def _syn_acks(recording):
    return recording.packets["flags"] == p.SYN | p.ACK


def test_a_tunnelled_syn_ack_proves_nothing():
    guessing = scenes.guessing()
    guessing.packets["marks"][_syn_acks(guessing)] |= p.TUNNELLED
    (incident,) = incidents_in(guessing)
    assert incident.attackers[0].standing is Standing.UNVERIFIED


def test_acknowledging_a_number_echoed_by_a_reset_proves_nothing():
    """A blind forger can choose a reset's sequence number, but not the SYN-ACK's."""
    guessing = scenes.guessing()
    resets = guessing.where(_syn_acks(guessing)).shifted(-1000)
    resets.packets["flags"] = p.RST
    guessing.packets["seq"][_syn_acks(guessing)] -= 77
    (incident,) = incidents_in(guessing, resets)
    assert incident.attackers[0].standing is Standing.UNVERIFIED


def test_a_renamed_case_inherits_no_proof(monkeypatch):
    seen, add = [], Case.add
    monkeypatch.setattr(Case, "add", lambda case, one: seen.append(one) or add(case, one))
    incidents_in(scenes.guessing())
    flood = len(seen)
    incidents_in(scenes.syn_flood())
    honest = replace(seen[flood - 1], family=Family.UNKNOWN, subtype="unknown")
    case = Case(honest)
    add(case, honest)
    assert case.proofs
    add(case, seen[-1])
    assert (case.lead.subtype, case.proofs) == ("syn-flood", {})


def test_a_scan_of_ip_protocols_is_one_incident_whose_packets_can_be_found():
    scan = scenes.port_scan(110)
    scan = scan.where((scan.truth > 0) & (scan.packets["flags"] == p.SYN))
    scan.packets["protocol"] = 142 + scan.packets["dst_port"]
    for field in ("src_port", "dst_port", "flags", "header"):
        scan.packets[field] = 0
    (incident,) = incidents_in(scan)
    assert "110 IP protocols" in incident.evidence
    assert belonging(incident, scan.packets).all()
