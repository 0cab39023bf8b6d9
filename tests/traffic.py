"""A small server and its clients, run by `lab.py` inside its namespaces.

Every sender uses its host's own address, is bounded in count or time, and refuses to run on a
host that has a default route.
"""

import json
import selectors
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

PORT, BULK_PORT, UDP_PORT = 80, 5201, 9000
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
    pseudo = socket.inet_aton(source) + socket.inet_aton(target) + struct.pack("!HH", 6, 20)

    def send(number):
        fields = (1024 + number % 30_000, PORT, number * 7919 % 2**32, 0, 0x5002, 64240)
        total = sum(struct.unpack("!14H", pseudo + struct.pack("!HHIIHH", *fields)))
        sender.sendto(struct.pack("!HHIIHHHxx", *fields, -total % 0xFFFF), (target, 0))

    with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP) as sender:
        sender.bind((source, 0))
        return _paced(send, count, rate)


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
