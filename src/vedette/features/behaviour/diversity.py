"""How varied a sample's addresses, ports, TTLs and sizes are: distinct counts and entropies."""

import math
from typing import NamedTuple

import numpy as np

from vedette.features.behaviour.tables import CLIENT, CONNECTION, SAMPLE
from vedette.kernels import mix, step
from vedette.records.packets import Row, Table

_SOURCE, _TARGET, _SOURCE_PORT, _TARGET_PORT, _TTL, _SIZE, _SUBNET, _NETWORK = range(8)
_SOURCE_AND_TARGET, _SOURCE_AND_PORT, _PORT_AND_TARGET = range(8, 11)
_ATTRIBUTES = 11
_SLOTS = 256
_SCRAMBLE = np.uint64(0x9E37_79B9_7F4A_7C15)


class Scratch(NamedTuple):
    values: Table  # an attribute in each row, a connection in each column
    weights: Table
    packets: Table
    slots: Table
    talkers: Table


def new_scratch() -> Scratch:
    values = np.empty((_ATTRIBUTES, SAMPLE), np.uint64)
    slots, talkers = np.empty(_SLOTS, np.int8), np.empty(SAMPLE, CONNECTION)
    return Scratch(values, np.empty(SAMPLE), np.empty(SAMPLE), slots, talkers)


@step
def describe_diversity(sample: Table, scratch: Scratch, f: Row) -> None:
    count, values = len(sample), scratch.values
    for n in range(count):
        c = sample[n]
        source = mix(c.src_hi ^ _SCRAMBLE, _SCRAMBLE) ^ c.src_lo
        prefix = mix(c.dst_hi ^ _SCRAMBLE, _SCRAMBLE)
        target = prefix ^ c.dst_lo
        values[_SOURCE, n], values[_TARGET, n] = source, target
        values[_SOURCE_PORT, n], values[_TARGET_PORT, n] = c.src_port, c.dst_port
        values[_TTL, n], values[_SIZE, n] = c.ttl, c.first_size[CLIENT]
        values[_SUBNET, n] = prefix ^ c.dst_lo >> np.uint64(8)
        values[_NETWORK, n] = (c.dst_hi >> np.uint64(8)) * _SCRAMBLE ^ c.dst_lo >> np.uint64(16)
        values[_SOURCE_AND_TARGET, n] = source * _SCRAMBLE + target
        values[_SOURCE_AND_PORT, n] = source * _SCRAMBLE + np.uint64(c.dst_port)
        values[_PORT_AND_TARGET, n] = target * _SCRAMBLE + np.uint64(c.dst_port)
        scratch.packets[n] = max(c.packets[CLIENT], 1)

    sources, f.source_entropy = _variety(scratch, _SOURCE, count)
    targets, f.target_entropy = _variety(scratch, _TARGET, count)
    source_ports, f.source_port_entropy = _variety(scratch, _SOURCE_PORT, count)
    target_ports, f.target_port_entropy = _variety(scratch, _TARGET_PORT, count)
    f.sources, f.targets = sources / count, targets / count
    f.source_ports, f.target_ports = source_ports / count, target_ports / count
    f.ttl_entropy = _variety(scratch, _TTL, count)[1]
    f.size_entropy = _variety(scratch, _SIZE, count)[1]
    f.target_subnets = _variety(scratch, _SUBNET, count)[0] / targets
    f.target_networks = _variety(scratch, _NETWORK, count)[0] / targets
    joint = np.float32(_variety(scratch, _SOURCE_AND_TARGET, count)[1])
    f.source_given_target = joint - f.target_entropy
    joint = np.float32(_variety(scratch, _SOURCE_AND_PORT, count)[1])
    f.source_given_port = joint - f.target_port_entropy
    joint = np.float32(_variety(scratch, _PORT_AND_TARGET, count)[1])
    f.port_given_target = joint - f.target_entropy


@step
def _variety(scratch: Scratch, attribute: int, count: int) -> tuple[int, float]:
    """An attribute's number of distinct values, and its entropy in bits over packets."""
    values, weights, slots = scratch.values[attribute], scratch.weights, scratch.slots
    varies = False
    for n in range(1, count):
        varies |= values[n] != values[0]
    if not varies:
        return 1, 0.0
    for slot in range(_SLOTS):
        slots[slot] = -1
    for n in range(count):
        weights[n] = 0
        slot = int(np.int64(values[n] * _SCRAMBLE >> np.uint64(56)))
        while slots[slot] >= 0 and values[slots[slot]] != values[n]:
            slot = (slot + 1) % _SLOTS
        if slots[slot] < 0:
            slots[slot] = n
        weights[slots[slot]] += scratch.packets[n]
    distinct, total, information = 0, 0.0, 0.0
    for n in range(count):
        distinct += weights[n] > 0
        total += weights[n]
        if weights[n] > 1:
            information += weights[n] * math.log2(np.float32(weights[n]))
    return distinct, math.log2(total) - information / total
