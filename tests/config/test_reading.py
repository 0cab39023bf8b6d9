import random
import re
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

from tests.caps import capped
from vedette.config import Settings, load_settings
from vedette.config.reading import MAX_FILE_BYTES
from vedette.config.reference import reference
from vedette.errors import VedetteError
from vedette.risk import RiskModel

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "c.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_settings(tmp_path / "c.toml")

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[response]\nallow = [\n"10.0.0.1",\n"10.0.0.256"]', "allow.1 (line 4): '10.0.0.256'"),
        ('response.allow = ["10.0.0.1/24"]', "could mean 10.0.0.1 or 10.0.0.0/24"),
        ('response.allow = "10.0.0.1"', "write a list"),
        ("response.max_blocks = true", "response.max_blocks: write a number"),
        ("response.max_block = 3", "key response.max_block (did you mean response.max_blocks?)"),
        ("home_networks = []", "did you mean network.home_networks?"),
        ('[[network.assets]]\nadress = "10.0.0.1"', "did you mean network.assets.address?"),
        ('outputs.eve = ""', "outputs.eve (line 1): write a path"),
        (r'outputs.eve = "a\u0000b"', "write a path"),
        ('outputs.eve = "~no-such-user/eve"', "nobody's home"),
        ("risk.half_life_minutes = nan", "risk.half_life_minutes"),
        (r'"\u001b[2J" = 1', r"unknown key \x1b[2J"),
        ('knowledge.database = "sqlite:///x"', "write a URL such as postgresql://"),
        ('outputs.metrics = "localhost"', "is not HOST:PORT"),
        ('outputs.metrics = "localhost:9477/metrics"', "is not HOST:PORT"),
        ("[sensor", "not valid TOML"),
        ("[sensor]".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_fault_is_named(load, text, message):
    with pytest.raises(VedetteError, match=re.escape(message)):
        load(text)


def test_a_secret_is_not_repeated(load):
    with pytest.raises(VedetteError, match=r"outputs\.webhook") as caught:
        load('outputs.webhook = "ftp://example.org/hunter2"')
    assert "hunter2" not in str(caught.value)


def test_a_file_from_windows_reads_the_same_and_paths_start_beside_it(load, tmp_path):
    settings = load('\ufeff[outputs]\r\neve = "log/eve.json"\r\n[knowledge]\r\nstate = "~/s"\r\n')
    assert settings.outputs.eve == tmp_path / "log/eve.json"
    assert settings.knowledge.state == Path.home() / "s"


HUGE = {
    "4 MiB allowed": "#" * (MAX_FILE_BYTES + 1),
    "40 parts allowed": "a" + ".a" * 1_000_000 + " = 1",
    "too deeply": "a = " + "[" * 1_000_000,
    "not valid TOML": "a = " + "9" * 1_000_000,
    "and 19,992 more": "\n".join(f"k{number} = 1" for number in range(20_000)),
}


@pytest.mark.parametrize("message", HUGE)
def test_a_huge_file_gets_a_short_refusal_within_caps(vedette, tmp_path, message):
    (tmp_path / "c.toml").write_text(HUGE[message])
    done = vedette("status", "--config", tmp_path / "c.toml", preexec_fn=capped())
    assert done.returncode == 1 and message in done.stderr and len(done.stderr) < 1000


def test_any_value_for_any_key_is_taken_or_refused_by_name(load):
    values = ["0", "-1", "1e308", "9" * 30, "inf", "true", '""', '"::"', '"a b"', '"[:1"', "[]"]
    values += ["[[1]]", '["::ffff:0:0/64"]', "{}", "{a = {b = 1}}", "[{}]", "1979-05-27"]
    for table, section in Settings():
        for key, _ in section:
            for value in values:
                try:
                    load(f"{table}.{key} = {value}")
                except VedetteError as error:
                    assert table in str(error)


def test_a_mangled_file_never_crashes(load):
    text = "\n".join(re.findall(r"```toml\n(.*?)```", reference(), re.DOTALL)).encode()
    dice, taken = random.Random(0), 0
    for _ in range(500):
        mangled = bytearray(text)
        at = dice.randrange(len(text))
        mangled[at : at + dice.randrange(3)] = bytes(dice.choices(b'019./:"[]{}=,-\n\0\xff', k=1))
        with suppress(VedetteError):
            taken += bool(RiskModel(load(mangled)))
    assert 0 < taken < 500


def test_the_reference_is_current_and_complete():
    page = reference()
    assert (DOCS / "configuration.md").read_text() == page, (
        "run: vedette config --reference > docs/configuration.md"
    )
    assert not re.search(r"\|  \|$", page, re.MULTILINE), "a key has no description"
    shown = tomllib.loads("".join(re.findall(r"```toml\n(\[risk.*?)```", page, re.DOTALL)))
    assert Settings.model_validate(shown) == Settings()


@pytest.mark.parametrize(
    "page", ["configuration", "watching", "blocking", "knowledge", "risk", "outputs"]
)
def test_the_examples_in_the_manual_are_valid(load, page):
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    assert examples and all(RiskModel(load(example)) for example in examples)
