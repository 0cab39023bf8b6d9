import random
import statistics
from ipaddress import IPv6Address

import communityid
import numpy as np
import polars as pl
import pytest

import vedette
from tests import wire
from tests.wire import CLIENT, SERVER, START
from vedette.capture import CaptureWarning
from vedette.config.flows import FlowSettings
from vedette.features.flows.meter import SCHEMA, Meter
from vedette.records import packets as p
from vedette.records.packets import ACK, FIN, PSH, RST, SYN

SIZES = pl.col("Total Fwd Packet", "Total Bwd packets")


def rows(*packets):
    """Packets between two ends, each as seconds, ">" or "<", and any other fields."""
    table = np.zeros(len(packets), p.PACKET)
    for row, (seconds, way, fields) in zip(table, packets, strict=True):
        ends = [(CLIENT, 40000), (SERVER, 80)][:: 1 if way == ">" else -1]
        for side, (address, port) in zip(("src", "dst"), ends, strict=True):
            row[f"{side}_hi"], row[f"{side}_lo"] = p.address_halves(address)
            row[f"{side}_port"] = port
        row["time"], row["protocol"] = START + round(seconds * 1e6) * 1000, p.TCP
        for name, value in fields.items():
            row[name] = value
    return table


def meter(packets, batch=1 << 20, **settings):
    batches = (packets[at : at + batch] for at in range(0, len(packets), batch))
    return pl.concat(Meter(FlowSettings(**settings)).frames(batches))


def outline(*packets):
    """Meter (seconds, way, TCP flags); give each flow's source and packets each way."""
    table = rows(*((seconds, way, {"flags": flags}) for seconds, way, flags in packets))
    return meter(table).select("Src IP", SIZES).rows()


def crowd(count, hosts, seconds, seed=0):
    rng = np.random.default_rng(seed)
    packets = np.zeros(count, p.PACKET)
    packets["time"] = START + np.sort(rng.integers(seconds * p.SECOND, size=count))
    for side in ("src", "dst"):
        packets[f"{side}_lo"] = p.IPV4_MAPPED + rng.integers(hosts, size=count)
        packets[f"{side}_port"] = rng.integers(2, size=count)
    packets["protocol"], packets["payload"] = p.UDP, rng.integers(1500, size=count)
    return packets


def test_the_reference_connection(tmp_path):
    """The values are the corrected fork's, but for the subflows and the last active period."""
    segments = [
        (0, ">", SYN, 0, 64240, 32),
        (1, "<", SYN | ACK, 0, 65160, 32),
        (2, ">", ACK, 0, 502, 20),
        *((10 * n, ">", PSH | ACK, 100 * n, 502, 20) for n in (1, 2, 3, 4)),
        (50, "<", PSH | ACK, 1000, 510, 20),
        (6050, ">", FIN | ACK, 0, 502, 20),
        (6051, "<", FIN | ACK, 0, 509, 20),
        (6052, ">", ACK, 0, 502, 20),
    ]
    records = []
    for milliseconds, way, flags, size, window, header in segments:
        turn = 1 if way == ">" else -1
        segment = wire.tcp(*(40000, 80)[::turn], flags, bytes(size), window, header)
        frame = wire.ethernet(wire.ip(6, segment, *(CLIENT, SERVER)[::turn])).ljust(60, b"\0")
        records.append((START + milliseconds * 10**6, frame))
    (tmp_path / "one.pcap").write_bytes(wire.pcap(records))
    flows = vedette.flows(tmp_path / "one.pcap")
    (row,) = flows.rows()
    assert flows.schema == SCHEMA
    assert row[:6] == (f"{CLIENT}-{SERVER}-40000-80-6", CLIENT, 40000, SERVER, 80, 6)
    assert str(row[6]) == "2023-11-14 22:13:20+00:00"
    expected = [
        *(6052000, 8, 3, 1000, 1000),
        *(400, 0, 125, 158.113883, 1000, 0, 333.333333, 577.350269, 330.469266, 1.817581),
        *(605200, 1895544.413149, 6000000, 1000),
        *(6052000, 864571.428571, 2268923.596271, 6010000, 2000),
        *(6050000, 3025000, 4208699.561622, 6001000, 49000),
        *(4, 1, 0, 0, 172, 72, 1.321877, 0.495704),
        *(0, 1000, 181.818182, 306.000594, 93636.363636),
        *(2, 2, 0, 5, 10, 0, 0, 0, 0.375, 181.818182, 125, 333.333333),
        *(1000, 4, 33333.333333, 0, 0, 0),
        *(4, 500, 1.5, 500),  # two subflows, where the fork counts one gap
        *(64240, 65160, 4, 20),
        *(26000, 33941.125497, 50000, 2000),  # the fork leaves out the last 2 ms
        *(6000000, 0, 6000000, 6000000),
    ]
    assert list(row[7:83]) == pytest.approx(expected, abs=1e-6)


def test_one_packet_makes_a_flow_with_rates_of_zero():
    flows = meter(rows((0, ">", {"payload": 9})))
    assert flows.select(SIZES, "Packet Length Min", pl.col("^.*/s$")).row(0) == (
        1,
        0,
        9,
        0,
        0,
        0,
        0,
    )


def test_lone_packets_that_are_nearly_alike_keep_their_own_measures():
    rng, packets = np.random.default_rng(0), crowd(20_000, hosts=10**6, seconds=1)
    choices = {"payload": (0, 1 << 24), "window": (1, 2), "header": (20, 32), "flags": (2, 16, 18)}
    for field, values in choices.items():
        packets[field] = rng.choice(values, len(packets))
    flows = meter(packets)
    for field, columns in {
        "payload": ["Packet Length Max"],
        "window": ["FWD Init Win Bytes", "Bwd Init Win Bytes"],
        "header": ["Fwd Header Length", "Bwd Header Length"],
    }.items():
        assert flows[columns].sum_horizontal().to_list() == packets[field].tolist()
    assert flows["Total Bwd packets"].to_list() == (packets["flags"] == SYN | ACK).tolist()


@pytest.mark.parametrize(
    ("packets", "flows"),
    [
        ([(0, "<", SYN | ACK), (1, ">", ACK)], [(CLIENT, 1, 1)]),
        ([(0, ">", SYN), (1, ">", SYN), (2, "<", RST), (3, ">", ACK)], [(CLIENT, 3, 1)]),
        ([(0, ">", SYN), (1, "<", RST), (2, "<", SYN)], [(CLIENT, 1, 1), (SERVER, 1, 0)]),
        ([(0, ">", FIN), (1, ">", FIN), (2, ">", SYN)], [(CLIENT, 3, 0)]),
        ([(0, ">", FIN), (1, "<", FIN), (2, ">", SYN)], [(CLIENT, 1, 1), (CLIENT, 1, 0)]),
        ([(0, ">", ACK), (120, "<", ACK), (120.1, "<", ACK)], [(CLIENT, 1, 1), (CLIENT, 0, 1)]),
        ([(0, ">", ACK), (-1e9, ">", ACK)], [(CLIENT, 1, 0)] * 2),
    ],
    ids=["syn-ack", "stragglers", "reuse", "half-closed", "closed", "timeout", "clock set back"],
)
def test_where_flows_begin_and_end(packets, flows):
    assert outline(*packets) == flows


def test_disordered_timestamps_give_no_negative_gap():
    flows = meter(rows((1, ">", {}), (0.9, "<", {}), (2, "<", {})))
    assert flows.select("Flow Duration", "Flow IAT Min", "Bwd IAT Max").row(0) == (10**6, 0, 10**6)


def test_loopback_directions_are_told_apart_by_port():
    packets = rows((0, ">", {}), (1, "<", {}))
    packets["dst_lo"] = packets["src_lo"] = p.IPV4_MAPPED + 1
    assert meter(packets).select(SIZES).rows() == [(1, 1)]


def test_an_echo_and_its_reply_are_one_flow():
    ping = {"protocol": p.ICMP, "dst_port": 0, "payload": 56}
    flows = meter(rows((0, ">", ping | {"src_port": 8}), (1, "<", ping | {"src_port": 0})))
    columns = SIZES, "Src Port", "ICMP Type", "ICMP Code", "Packet Length Mean"
    assert flows.select(columns).rows() == [(1, 1, 0, 8, 0, 56)]


def test_statistics_match_their_definitions():
    packets = crowd(3000, hosts=3, seconds=100)
    expected = {}
    for packet in packets:
        ends = packet[["src_lo", "src_port"]].item(), packet[["dst_lo", "dst_port"]].item()
        expected.setdefault(frozenset(ends), []).append((ends[0], packet))
    for flow, members in zip(meter(packets).to_dicts(), expected.values(), strict=True):
        sizes = [int(packet["payload"]) for _, packet in members]
        gaps = np.diff([packet["time"] // 1000 for end, packet in members if end == members[0][0]])
        assert flow["Packet Length Std"] == pytest.approx(statistics.stdev(sizes))
        assert (flow["Packet Length Min"], flow["Packet Length Max"]) == (min(sizes), max(sizes))
        assert flow["Fwd IAT Std"] == pytest.approx(gaps.std(ddof=1))
        assert (flow["Fwd IAT Min"], flow["Fwd IAT Total"]) == (gaps.min(), gaps.sum())


def test_results_depend_on_neither_batches_nor_hash_keys():
    packets = crowd(200_000, hosts=100, seconds=1500)
    flows = meter(packets)
    assert len(flows) > 100_000
    assert not flows["Closed Early"].any()
    assert flows.equals(meter(packets, batch=997))


@pytest.mark.parametrize("cap", [16, 5000])
def test_at_the_cap_flows_close_early_and_no_packet_is_lost(cap):
    flows = meter(crowd(400_000, hosts=200, seconds=60), max_flows=cap)
    assert sum(flows.select(SIZES.sum()).row(0)) == 400_000
    assert flows["Closed Early"].sum() == len(flows) - cap


def test_one_wild_timestamp_closes_no_other_flow():
    packets = crowd(5000, hosts=10, seconds=60)
    flows = len(meter(packets))
    packets[2000]["time"], packets[2000]["protocol"] = 2 * START, p.SCTP
    assert len(meter(packets)) == flows + 1


@pytest.mark.parametrize("odd", [0, 255, 256, 700, 999])
def test_one_unlike_flow_in_a_flood_keeps_its_measures_and_so_do_the_rest(odd):
    packets = np.repeat(rows((0, ">", {"payload": 7, "window": 512})), 1000)
    packets["src_port"], packets["payload"][odd] = np.arange(1000), 90
    flows, sizes = meter(packets), packets["payload"].tolist()
    assert flows["Total Length of Fwd Packet"].to_list() == sizes
    assert flows["Fwd Packet Length Mean"].to_list() == sizes
    assert flows["FWD Init Win Bytes"].to_list() == [512] * 1000
    assert flows.schema == SCHEMA


@pytest.mark.parametrize("pattern", ["sum", "xor", "high bits", "ports", "both halves"])
def test_keys_built_to_collide_are_spread_out(pattern):
    count = 40_000
    packets, n = np.zeros(count, p.PACKET), np.arange(count, dtype=np.uint64)
    fields = {
        "sum": {"src_lo": n, "dst_lo": 10**6 - n},
        "xor": {"src_lo": n, "dst_lo": n},
        "high bits": {"src_hi": n << 48},
        "ports": {"src_port": n, "dst_port": n},
        "both halves": {"src_hi": n, "src_lo": n},
    }
    for name, values in fields[pattern].items():
        packets[name] = values
    meters = Meter(), Meter()
    for each in meters:
        assert sum(map(len, each.frames([packets]))) == count
    one, other = (each._table.buckets for each in meters)
    assert np.count_nonzero(one) > 0.95 * count
    assert np.count_nonzero(one * other) < 0.05 * count


def test_addresses_and_community_ids_agree_with_their_references():
    rng = random.Random(0)
    packets = np.zeros(3000, p.PACKET)
    expected = []
    for number, packet in enumerate(packets):
        six, protocol = rng.random() < 0.5, rng.choice([6, 17, 132, 47, 0])
        ends = []
        for side in ("src", "dst"):
            groups = (rng.getrandbits(rng.choice([0, 0, 4, 12, 16])) for _ in range(8))
            address = IPv6Address(":".join(f"{group:x}" for group in groups))
            address = address if six else IPv6Address(p.IPV4_MAPPED + rng.getrandbits(32))
            packet[f"{side}_hi"], packet[f"{side}_lo"] = divmod(int(address), 1 << 64)
            ends.append(str(address.ipv4_mapped or address))
        ports = shown = (number, rng.getrandbits(16)) if protocol != 47 else (0, 0)
        if not protocol:
            protocol, shown = 58 if six else 1, (0, 0)
            ports = rng.choice([1, 128, 129, 135, 136] if six else [0, 3, 8, 11, 13]), number % 3
        packet["src_port"], packet["dst_port"], packet["protocol"] = *ports, protocol
        key = communityid.FlowTuple(protocol, *ends, *(() if protocol == 47 else ports))
        name = "-".join(map(str, [*ends, *shown, protocol]))
        expected.append((name, *ends, communityid.CommunityID().calc(key)))
    assert meter(packets).select("Flow ID", "Src IP", "Dst IP", "Community ID").rows() == expected


def test_the_function_warns_of_a_cut_and_refuses_a_capture_without_flows(tmp_path):
    (path := tmp_path / "cut.pcap").write_bytes(wire.pcap(wire.conversation(5))[:-3])
    with pytest.warns(CaptureWarning, match="cut off"):
        assert len(vedette.flows(str(path))) == 4
    path.write_bytes(wire.pcap([(START, wire.arp())]))
    with pytest.raises(vedette.VedetteError, match="1 ARP"):
        vedette.flows(path)
