"""What port numbers usually mean. These are hints for the models, never conditions."""

import numpy as np

from vedette.records.taxonomy import REFLECTOR_PORTS

LOGIN, WEB, UPKEEP, WORM, AMPLIFIER = (1 << bit for bit in range(5))
REFLECTOR_SHIFT = 5  # above the roles: the named reflector's number, from 1

_PORTS = {
    LOGIN: (
        *(21, 22, 23, 25, 88, 110, 139, 143, 389, 445, 465, 513, 587, 636, 993, 995, 1433),
        *(1521, 2222, 2323, 3306, 3389, 5060, 5432, 5900, 5901, 5985, 5986, 6379, 27017),
    ),
    WEB: (80, 81, 443, 3000, 5000, 8000, 8008, 8080, 8081, 8443, 8888),
    UPKEEP: (53, 67, 68, 123, 137, 138, 161, 162, 514, 546, 547, 853, 1900, 3702, 5353, 5355),
    WORM: (23, 26, 135, 139, 445, 2323, 5555, 7547, 9527, 34567, 37215, 52869, 60001),
    AMPLIFIER: (
        *REFLECTOR_PORTS.values(),
        *(17, 111, 137, 389, 500, 520, 1194, 1434, 3283, 3478, 3702, 4500, 5353, 5683),
        *(10001, 27015, 32414, 37810, 47808),
    ),
}

ROLES = np.zeros(1 << 16, np.uint8)
for _role, _ports in _PORTS.items():
    ROLES[list(_ports)] |= _role
for _number, _port in enumerate(REFLECTOR_PORTS.values(), 1):
    ROLES[_port] |= _number << REFLECTOR_SHIFT
