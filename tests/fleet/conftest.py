from contextlib import ExitStack, closing

import pytest

from tests.fleets import Centre, scripted_sensor, until


@pytest.fixture(scope="module")
def centre(tmp_path_factory):
    """One running centre for a file's tests, each of which uses sites of its own."""
    path = tmp_path_factory.mktemp("fleet") / "centre"
    with closing(Centre(path, settings='[outputs]\neve = "eve.json"\n')) as made:
        made.start()
        yield made


@pytest.fixture
def sensors(centre, tmp_path):
    """Enrols and starts a sensor, and gives it once the centre has heard from it."""
    from vedette.knowledge.members import find_vitals

    with ExitStack() as stack:

        def start(name, settings=None, prepare=None, **terms):
            enrolment, path = centre.enrol(name, **terms), tmp_path / name.replace("/", "-")
            sensor = stack.enter_context(scripted_sensor(path, enrolment, settings, prepare))
            until(lambda: sensor.origin in centre.read(find_vitals))
            return sensor

        yield start
