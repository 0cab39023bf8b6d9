"""A small server and its clients, run by `lab.py` inside its namespaces.

Every sender uses its host's own address, is bounded in count or time, and refuses to run on a
host that has a default route.
"""

import ctypes
import json
import selectors
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

PORT, BULK_PORT, UDP_PORT = 80, 5201, 9000
_UDP_SEGMENT, _SOL_PACKET, _QDISC_BYPASS = 103, 263, 20
REQUEST = b"GET / HTTP/1.1\r\nHost: lab\r\nUser-Agent: lab\r\nConnection: close\r\n\r\n"
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 600\r\n\r\n" + b"x" * 600


def serve():
    def listen(port):
        return socket.create_server(
            ("::", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=4096
        )

    def bulk(listener):
        while True:
            threading.Thread(target=_serve_bulk, args=listener.accept()[:1], daemon=True).start()

    web, waiting = listen(PORT), selectors.DefaultSelector()
    threading.Thread(target=bulk, args=[listen(BULK_PORT)], daemon=True).start()
    waiting.register(web, selectors.EVENT_READ)
    print("ready", flush=True)
    deadline = time.monotonic() + 1800
    while time.monotonic() < deadline:
        for key, _ in waiting.select(10):
            if key.fileobj is web:
                waiting.register(web.accept()[0], selectors.EVENT_READ)
                continue
            waiting.unregister(key.fileobj)
            with suppress(OSError), key.fileobj as peer:
                if peer.recv(4096):
                    peer.sendall(RESPONSE)


def _serve_bulk(peer):
    with suppress(OSError), peer:
        megabytes, download = struct.unpack("I?", peer.recv(5))
        _pump(peer, megabytes, send=download)


def _pump(peer, megabytes, *, send):
    chunk = bytearray(1 << 20)
    for _ in range(megabytes):
        if send:
            peer.sendall(chunk)
        else:
            peer.recv_into(chunk, flags=socket.MSG_WAITALL)


def fetch(source, target, count, rate=10, seconds=120, timeout=0.5, ask=True, give_up=False):
    """Fetch the page on `count` new connections. Without `ask`, only connect."""
    start, waits, served_at, failed_at = time.time(), [], [], []
    for number in range(count):
        time.sleep(max(start + number / rate - time.time(), 0))
        if (began := time.time()) > start + seconds or (give_up and failed_at):
            break
        try:
            with socket.create_connection((target, PORT), timeout, (source, 0)) as peer:
                if ask:
                    peer.sendall(REQUEST)
                    while peer.recv(4096):
                        pass
            waits.append(time.time() - began)
            served_at.append(time.time())
        except OSError:
            failed_at.append(began)
    return {
        "start": start,
        "served": len(waits),
        "failed": len(failed_at),
        "last_served": max(served_at, default=None),
        "waits": waits[:1000],
    }


def crowd(source, target, count, rate=20, timeout=8):
    """Clients that arrive without waiting for each other. Give the waits of those served."""

    def one(_):
        threads.append(threading.Thread(target=visit))
        threads[-1].start()

    def visit():
        waits.extend(fetch(source, target, 1, timeout=timeout)["waits"])

    waits, threads = [], []
    _paced(one, count, rate)
    for thread in threads:
        thread.join()
    return waits


def transfer(source, target, megabytes, streams=1, download=True):
    def one():
        with socket.create_connection((target, BULK_PORT), 60, (source, 0)) as peer:
            peer.settimeout(None)
            peer.sendall(struct.pack("I?", megabytes // streams, download))
            _pump(peer, megabytes // streams, send=not download)
            peer.recv(1)

    start, threads = time.time(), [threading.Thread(target=one) for _ in range(streams)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(120)
    return {"seconds": time.time() - start}


def knock(source, target, ports, rate=1000):
    def connect(number):
        with socket.socket() as peer:
            peer.bind((source, 0))
            peer.settimeout(0.2)
            peer.connect_ex((target, 1 + number))

    return _paced(connect, ports, rate)


def datagrams(source, target, count, rate=5000, size=512):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.bind((source, 0))
        return _paced(lambda _: sender.sendto(bytes(size), (target, UDP_PORT)), count, rate)


def syns(source, target, count, rate=5000):
    """Handshakes that are begun and never finished."""
    with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP) as sender:
        sender.bind((source, 0))
        return _paced(lambda n: sender.sendto(_syn(source, target, n), (target, 0)), count, rate)


def _syn(source, target, number, port=PORT):
    pseudo = socket.inet_aton(source) + socket.inet_aton(target) + struct.pack("!HH", 6, 20)
    fields = (1024 + number % 30_000, port, number * 7919 % 2**32, 0, 0x5002, 64240)
    total = sum(struct.unpack("!14H", pseudo + struct.pack("!HHIIHH", *fields)))
    return struct.pack("!HHIIHHHxx", *fields, -total % 0xFFFF)


def blast_datagrams(source, target, seconds, flows=500):
    """Small datagrams as fast as they go: the kernel cuts each write into 64."""
    senders = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(flows)]
    for sender in senders:
        sender.bind((source, 0))
        sender.connect((target, UDP_PORT))
        sender.setsockopt(socket.IPPROTO_UDP, _UDP_SEGMENT, 18)
    turns, data = cycle(senders), bytes(64 * 18)
    return _flat_out(lambda: next(turns).send(data) // 18, seconds)


def blast_syns(source, target, seconds, flows=1_024_000):
    """SYNs as fast as they go, to many ports and to a hardware address that nobody has."""
    ends = socket.inet_aton(source) + socket.inet_aton(target)
    head = b"\x02\0\0\0\0\x01\x02\0\0\0\0\x02\x08\0\x45\0\0\x28\0\0\x40\0\x40\x06\0\0" + ends
    frames = b"".join(head + _syn(source, target, n, 1 + n // 30_000) for n in range(flows))

    def place(data):
        return ctypes.cast(data, ctypes.c_void_p).value

    vectors = b"".join(struct.pack("PN", place(frames) + 54 * n, 54) for n in range(flows))
    messages = b"".join(struct.pack("16xPN32x", place(vectors) + 16 * n, 1) for n in range(flows))
    turns = cycle([ctypes.c_void_p(place(messages) + 64 * n) for n in range(0, flows, 1024)])
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender:
        socket.create_server((source, 0)).close()  # fails unless the address is this host's
        sender.bind(("eth0", 0))
        sender.setsockopt(_SOL_PACKET, _QDISC_BYPASS, 1)
        send = ctypes.CDLL(None).sendmmsg
        return _flat_out(lambda: max(send(sender.fileno(), next(turns), 1024, 0), 0), seconds)


def _flat_out(send, seconds):
    start, sent = time.time(), 0
    while time.time() < start + seconds:
        sent += send()
    return {"start": start, "sent": sent, "seconds": time.time() - start}


def _paced(send, count, rate):
    start = time.time()
    for number in range(count):
        if (early := start + number / rate - time.time()) > 0.002:
            time.sleep(early)
        send(number)
    return {"start": start, "sent": count, "seconds": time.time() - start}


def check_isolated():
    routes = [line.split()[1] for line in Path("/proc/net/route").read_text().splitlines()[1:]]
    if "00000000" in routes:
        sys.exit("this host has a route out: run only inside the lab")


if __name__ == "__main__":
    check_isolated()
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
