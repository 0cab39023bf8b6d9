import pytest

from tests import wire
from tests.wire import CLIENT, CLIENT6, ENDS, SERVER, SERVER6, decode, ethernet, icmp, ip, tcp, udp
from vedette.capture import Decoder
from vedette.capture.links import MAX_TAGS
from vedette.capture.tunnels import MAX_TUNNELS
from vedette.records import packets as p

INNER = ip(6, tcp(flags=p.PSH | p.ACK, payload=b"hello", header=32))
SEEN = (CLIENT, 40000, SERVER, 80, p.TCP, 5)


def seen(packet):
    source, target = (p.address_text(packet[f"{e}_hi"], packet[f"{e}_lo"]) for e in ("src", "dst"))
    ports = packet["src_port"], packet["dst_port"]
    return source, ports[0], target, ports[1], packet["protocol"], packet["payload"]


def only(frame, link=1):
    (packet,), _ = decode(frame, link=link)
    return packet


@pytest.mark.parametrize("name", wire.links(INNER))
def test_every_link_gives_the_packet_without_its_padding(name):
    link, frame = wire.links(INNER)[name]
    packet = only(frame + bytes(6), link)
    assert seen(packet) == SEEN
    assert packet[["flags", "window", "header", "seq", "ack", "ttl"]].item() == (
        24,
        512,
        32,
        7,
        9,
        64,
    )
    assert (packet["length"], packet["marks"]) == (len(frame) + 6, 0)


@pytest.mark.parametrize("name", wire.tunnels(INNER))
def test_the_conversation_inside_a_tunnel_counts(name):
    frame = ethernet(wire.tunnels(INNER)[name])
    (packet,), (headers,) = Decoder().dissect(frame, wire.frame_rows([frame]))
    assert seen(packet) == SEEN
    assert packet["marks"] == p.TUNNELLED | p.MIRRORED * name.startswith("erspan")
    assert frame[headers:] == b"hello"


def test_other_traffic_on_a_tunnels_port_stays_udp():
    packet = only(ethernet(ip(17, udp(5, 4789, b"\x08" * 99))))
    assert (seen(packet), packet["marks"]) == ((CLIENT, 5, SERVER, 4789, p.UDP, 99), 0)


def test_tunnels_open_only_to_the_limit():
    packet = INNER
    for _ in range(MAX_TUNNELS):
        packet = ip(4, packet, *ENDS)
    assert seen(only(ethernet(packet))) == SEEN
    assert seen(only(ethernet(ip(4, packet, *ENDS))))[:5] == (ENDS[0], 0, ENDS[1], 0, 4)


def test_tags_are_passed_only_to_the_limit():
    def tagged(count):
        return ethernet(b"\0\x05\x81\0" * (count - 1) + b"\0\x05\x08\0" + INNER, 0x8100)

    assert seen(only(tagged(MAX_TAGS))) == SEEN
    assert decode(tagged(300))[1].skipped == {"too many tags or labels": 1}


def test_ipv6_extension_headers_are_passed():
    extensions = b"\x2b\0" + bytes(6) + b"\x33\x01" + bytes(14) + b"\x11\x01" + bytes(10)
    packet = only(ethernet(ip(0, extensions + udp(payload=b"abc"), CLIENT6, SERVER6)))
    assert seen(packet) == (CLIENT6, 40000, SERVER6, 53, p.UDP, 3)


def test_later_fragments_take_the_ports_of_their_first():
    whole = udp(payload=bytes(32))
    first, later = ip(17, whole[:16], place=0x2000), ip(17, whole[16:], place=2)
    orphan = ip(17, whole[16:], place=2, identifier=2)
    packets, _ = decode(*map(ethernet, [first, first, later, orphan]))
    assert packets["dst_port"].tolist() == [53, 53, 53, 0]
    assert packets["payload"].tolist() == [8, 8, 24, 24]
    assert packets["marks"].tolist() == [1, 1, 3, 3]


@pytest.mark.parametrize("ends", [(CLIENT, SERVER), (CLIENT6, SERVER6)])
def test_an_offloaded_packet_takes_its_size_from_the_frame(ends):
    assert only(ethernet(ip(6, tcp(payload=bytes(70_000)), *ends, size=0)))["payload"] == 70_000


def test_an_icmp_error_names_what_it_quotes():
    frame = ethernet(ip(1, icmp(3, 3, ip(17, udp(5, 6, b"secret"), SERVER, CLIENT))))
    (packet,), (headers,) = Decoder().dissect(frame, wire.frame_rows([frame]))
    assert packet[["marks", "seq", "ack"]].item() == (p.QUOTES, 5 << 16 | 6, p.UDP)
    assert headers == 14 + 20 + 8 + 24
    assert only(ethernet(ip(1, icmp(3, 3, ip(17, udp(), *ENDS)))))["marks"] == 0


def test_every_frame_is_decoded_or_counted():
    good = ethernet(INNER)
    _, tally = decode(good, wire.arp(), ethernet(bytes(50), 0x88CC), good[:20], ethernet(bytes(40)))
    assert (tally.packets, tally.decoded, tally.arp) == (5, 1, 1)
    assert tally.skipped == {
        "not IP": 1,
        "cut short before the end of the IP header": 1,
        "malformed IP header": 1,
    }
    assert decode(b"\x08\x41" + bytes(60), link=105)[1].skipped == {"encrypted 802.11": 1}
