import asyncio
import time
from contextlib import closing

from tests.console.conftest import Console
from tests.fleets import Centre, read, recent, scripted_sensor, until
from tests.incidents import event
from vedette.config import load_settings
from vedette.detect.model import DEFAULT_MODEL
from vedette.fleet.centre.publishing import publish
from vedette.knowledge.audit import find_deeds
from vedette.knowledge.versions import active_version


def test_a_verdict_at_the_centre_lifts_a_block_at_a_far_sensor(tmp_path):
    with closing(Centre(tmp_path / "centre")) as centre:
        centre.start()
        settings = load_settings(centre.path / "centre.toml")
        assert settings.knowledge.folder().samefile(centre.path)
        client = Console(centre.database, settings).client("administrator")

        def get(path):
            return client.get(f"/api/v1/{path}").raise_for_status().json()

        with scripted_sensor(tmp_path / "sensor", centre.enrol("depot/gate")) as sensor:
            sensor.detect(event(recent()))
            until(lambda: get("blocks") and get("overview")["risk"] and get("overview")["hosts"])
            key = get("incidents")["incidents"][0]["key"]
            assert "Under attack" in client.get("/").text
            assert "/risk?of=depot%2F%2A" in client.get("/risk").text

            client.put(f"/api/v1/incidents/{key}/verdict", json={"attack": False})
            until(lambda: get(f"incidents/{key}")["blocks"][0]["state"] == "lifted")
            until(lambda: get("overview")["risk"] == 0)
            for path in ("/", "/risk", "/sensors", "/silences", f"/incidents/{key}"):
                client.get(path).raise_for_status()


def test_the_centre_rolls_back_a_far_sensor_that_lets_it(tmp_path):
    with closing(Centre(tmp_path / "centre")) as centre:
        centre.start()
        client = Console(centre.database, centre.home.settings).client("administrator")

        def use(sensor, number):
            return client.put(f"/api/v1/models/depot/{sensor}/active", json={"number": number})

        def said_to_run():
            return (client.get("/api/v1/sensors").json()[0]["vitals"] or {}).get("model", "")

        def in_use():
            return [one["version"]["active"] for one in client.get("/api/v1/models").json()]

        with scripted_sensor(tmp_path / "gate", centre.enrol("depot/gate")) as sensor:
            asyncio.run(publish(centre.home, DEFAULT_MODEL, None, time.time_ns()))
            until(lambda: in_use() == [True])
            assert "from the centre" in client.get("/models").text
            until(lambda: said_to_run().startswith("version 1: default"))
            assert use("gate", 2).status_code == 409
            use("gate", 0).raise_for_status()
            until(lambda: in_use() == [False])
            assert not read(sensor, active_version, sensor.origin)
            until(lambda: not said_to_run())
        use("gate", 1).raise_for_status()
        assert "Version 1 is ordered" in client.get("/models").text

        unwilling = {"fleet": {"follow_models": False}}
        with scripted_sensor(tmp_path / "gate", centre.enrol("depot/gate"), unwilling) as sensor:
            until(lambda: "is ordered" not in client.get("/models").text)
            assert not read(sensor, active_version, sensor.origin)
            assert [deed.allowed for deed in read(sensor, find_deeds)] == [False, True]
