from contextlib import closing

from tests.console.conftest import Console
from tests.fleets import Centre, recent, scripted_sensor, until
from tests.incidents import event
from vedette.config import load_settings


def test_a_verdict_at_the_centre_lifts_a_block_at_a_far_sensor(tmp_path):
    with closing(Centre(tmp_path / "centre")) as centre:
        centre.start()
        settings = load_settings(centre.path / "centre.toml")
        assert settings.knowledge.folder().samefile(centre.path)
        client = Console(centre.database, settings).client("administrator")

        def read(path):
            return client.get(f"/api/v1/{path}").raise_for_status().json()

        with scripted_sensor(tmp_path / "sensor", centre.enrol("depot/gate")) as sensor:
            sensor.detect(event(recent()))
            until(lambda: read("blocks") and read("overview")["risk"] and read("overview")["hosts"])
            key = read("incidents")["incidents"][0]["key"]
            assert "Under attack" in client.get("/").text
            assert "/risk?of=depot%2F%2A" in client.get("/risk").text
            assert "taken no model" in client.get("/models").text
            assert client.put("/api/v1/models/depot/gate/active", json={"number": 0}).is_error

            client.put(f"/api/v1/incidents/{key}/verdict", json={"attack": False})
            until(lambda: read(f"incidents/{key}")["blocks"][0]["state"] == "lifted")
            until(lambda: read("overview")["risk"] == 0)
            for path in ("/", "/risk", "/sensors", "/silences", f"/incidents/{key}"):
                client.get(path).raise_for_status()
