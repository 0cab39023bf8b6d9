"""Real captures of every format, compared with tshark packet by packet."""

import shutil
import subprocess
from collections import Counter
from decimal import Decimal

import pytest

from tests.capture.test_decoder import seen
from vedette.capture import Decoder, Tally
from vedette.capture.container import Container
from vedette.records import packets as p

FIELDS = (
    *("frame.protocols", "frame.len", "frame.time_epoch", "tcp.flags", "tcp.len"),
    "pppoe.payload_length.bad",
    *(f"{layer}.{end}" for layer in ("ip", "ipv6") for end in ("src", "dst")),
    *(f"{layer}.{end}port" for layer in ("tcp", "udp", "sctp") for end in ("src", "dst")),
)


def tshark(path):
    command = ["tshark", "-nr", path, "-Tfields", *(f"-e{field}" for field in FIELDS)]
    command += ["-oip.defragment:FALSE", "-oipv6.defragment:FALSE", "-oip.tso_support:TRUE"]
    for line in subprocess.run(command, capture_output=True, text=True).stdout.splitlines():
        row = {name: text.split(",") for name, text in zip(FIELDS, line.split("\t"), strict=True)}
        layers = row["frame.protocols"][0].split(":icmp")[0].split(":")  # not what an error quotes
        yield row, layers


def ours(path):
    decoder = Decoder()
    for data, frames in Container(path).frames(Tally(), 1000):
        packets, headers = decoder.dissect(data, frames)
        decoded = iter(packets)
        yield from (next(decoded) if size >= 0 else None for size in headers)


def compare(packet, row, layers):
    networks = [place for place, layer in enumerate(layers) if layer in ("ip", "ipv6")]
    networks = [] if "arp" in layers else networks
    assert bool(networks) == (packet is not None and packet["protocol"] != p.ARP)
    if not networks:
        return "not IP"
    assert packet["length"] == int(row["frame.len"][0])
    if (time := row["frame.time_epoch"][0]) and Decimal(time) < 1 << 32:
        assert packet["time"] == Decimal(time) * p.SECOND
    if packet["marks"] & p.LATER_FRAGMENT and packet["marks"] & p.TUNNELLED:
        return "later fragment"  # tshark does not know the conversation inside

    def innermost(layer, field):
        return row[f"{layer}.{field}"][layers.count(layer) - 1]

    source, source_port, target, target_port, _, payload = seen(packet)
    network = layers[networks[-1]]
    assert (source, target) == (innermost(network, "src"), innermost(network, "dst"))
    transport = next((x for x in layers[networks[-1] :] if x in ("tcp", "udp", "sctp")), None)
    if transport:
        assert p.protocol_name(packet["protocol"]).lower() == transport
        assert source_port == int(innermost(transport, "srcport"))
        assert target_port == int(innermost(transport, "dstport"))
    if transport == "tcp":
        assert packet["flags"] == int(innermost("tcp", "flags"), 16) & 255
    # Where PPPoE's length contradicts IP's, tshark believes the first and we the second.
    if transport == "tcp" and row["pppoe.payload_length.bad"] == [""]:
        assert row["tcp.len"] in ([str(payload)], [""])
    return transport or "other"


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_every_format_agrees_with_tshark(corpus):
    compared = Counter()
    for path in sorted((corpus / "formats").glob("*.pcap*")):
        try:
            for packet, (row, layers) in zip(ours(path), tshark(path), strict=True):
                compared[compare(packet, row, layers)] += 1
        except (AssertionError, ValueError) as error:
            error.add_note(f"in {path.name}")
            raise
    assert min(compared[kind] for kind in ("tcp", "udp", "sctp", "other", "not IP")) > 50
