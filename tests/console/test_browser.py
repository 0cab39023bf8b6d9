"""The console and the report in a real Chromium."""

import hashlib
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.console import scene
from tests.console.conftest import make_tokens
from tests.console.scene import HOSTILE
from tests.incidents import incident
from vedette.simulate.pcap import write_pcap
from vedette.simulate.scenarios import simulate

VIEWS = [
    "",
    "incidents",
    "risk",
    "blocks",
    "silences",
    "models",
    "sensors",
    "scans",
    "users",
    "api",
]

# The names of controls, and the contrast of all text against what lies behind it (WCAG AA).
AUDIT = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const light = (colours) => {
    for (const colour of ["white", ...colours]) (pen.fillStyle = colour), pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) =>
      c <= 10 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const faults = [];
  for (const one of document.body.querySelectorAll("*:not(option, :disabled)")) {
    if (!one.checkVisibility()) continue;
    const named = one.ariaLabel || one.labels?.length || one.textContent.trim();
    if (one.matches("a, button, input, select") && !named) faults.push(one.outerHTML);
    if (one.matches(".card") && one.scrollWidth > one.clientWidth + 1) faults.push("a card spills");
    if (![...one.childNodes].some((node) => node.nodeValue?.trim())) continue;
    const behind = [];
    for (let e = one; e; e = e.parentElement) behind.unshift(getComputedStyle(e).backgroundColor);
    const ratio = light([...behind, getComputedStyle(one).color]) / light(behind);
    if (Math.max(ratio, 1 / ratio) < 4.5) faults.push(one.outerHTML);
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("it scrolls sideways");
  if (document.querySelectorAll("h1").length !== 1) faults.push("it needs one main heading");
  return faults;
}"""


@pytest.fixture
def served(serve, state, sqlite):
    tokens = make_tokens(sqlite)
    with serve("console", "--state", state.path, "--port", 0) as running:
        running.tokens = tokens
        yield running


def log_in(page, served, role, path="/"):
    page.goto(f"{served.address}{path}#token={served.tokens[role]}")
    expect(page.get_by_role("button", name="Log out")).to_be_visible()


def press(page, name):
    """Reach a control with the Tab key alone, and use it."""
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent.trim()") == name:
            return page.keyboard.press("Enter")
    raise AssertionError(f"{name} cannot be reached by keyboard")


@contextmanager
def sensor(state):
    command = [sys.executable, "-m", "vedette", "watch", "-", "--state", state.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        yield process.stdin


def test_from_a_live_attack_to_its_block_lifted_by_keyboard(page, served, state, tmp_path):
    page.goto(served.address)
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert").filter(has_text="not known")).to_be_visible()
    page.get_by_label("Token", exact=True).fill(served.tokens["analyst"])
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("No sensor is watching")

    with sensor(state) as wire:
        expect(page.get_by_text("of 1 watching")).to_be_visible()
        attack = simulate("slow-headers", 0)
        attack = attack.shifted(time.time_ns() - int(attack.packets["time"][-1]))
        write_pcap(attack.packets, tmp_path / "attack.pcap")
        wire.write((tmp_path / "attack.pcap").read_bytes())
        wire.flush()

        expect(page.get_by_role("link", name="Slow headers").first).to_be_visible()
        press(page, "Slow headers")
        done = page.locator("#done")
        expect(done).to_contain_text("Not enforced")
        page.get_by_label("Note").fill(HOSTILE)
        page.keyboard.press("Enter")  # chooses nothing
        press(page, "False alarm")
        expect(page.get_by_role("dialog")).to_contain_text("will be lifted")
        press(page, "False alarm")
        expect(done.locator("blockquote")).to_have_text(HOSTILE)
        expect(done).to_contain_text("Lifted")
        press(page, "Blocks")
        expect(page.get_by_text("Nothing is blocked")).to_be_visible()

        page.go_back()
        page.get_by_role("button", name="Withdraw verdict").click()
        page.get_by_role("button", name="Block", exact=True).click()
        page.get_by_role("dialog").get_by_role("button", name="Block").click()
        expect(page.get_by_text("Block decided by analyst").first).to_be_visible()

    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token", exact=True)).to_be_visible()


def test_a_dropped_capture_becomes_a_report(page, served, port_scan):
    log_in(page, served, "analyst")
    assert "token" not in page.url
    content = port_scan.read_bytes()
    carried = page.evaluate_handle(
        """([name, hex]) => {
          const carried = new DataTransfer();
          const bytes = Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16));
          carried.items.add(new File([bytes], name));
          return carried;
        }""",
        [HOSTILE, content.hex()],
    )
    page.dispatch_event("main", "dragover", {"dataTransfer": carried})
    expect(page.get_by_text("Drop a capture to scan it")).to_be_visible()
    page.dispatch_event("#drop", "drop", {"dataTransfer": carried})
    expect(page.get_by_role("cell", name=HOSTILE)).to_be_visible()
    page.get_by_role("link", name="Open report").click()
    expect(page.locator("h1")).to_have_text("1 incident found")
    expect(page.locator("#read")).to_contain_text(hashlib.sha256(content).hexdigest())


def test_updates_keep_what_is_being_typed_and_say_when_they_stop(page, served, sqlite):
    scene.fill(sqlite)
    log_in(page, served, "viewer", "/incidents")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(6)
    page.keyboard.type("/198.51.100.23")
    expect(rows).to_have_count(2)
    scene.store(sqlite, incident("spraying", "198.51.100.23", start=time.time_ns()))
    expect(rows).to_have_count(3)
    expect(rows.first).to_contain_text("Password spraying")
    expect(page.get_by_label("Search")).to_be_focused()
    page.keyboard.type(" password")
    expect(rows).to_have_count(2)
    page.get_by_role("link", name="Severity").click()
    expect(rows.first).to_contain_text("Critical")
    page.get_by_label("Family").select_option("scan")
    expect(page.get_by_text("No incident matches")).to_be_visible()
    assert "family=scan" in page.url
    assert "sort=severity" in page.url

    served.process.terminate()
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_an_administrator_makes_a_user_and_rolls_a_model_back(page, served, sqlite):
    scene.fill(sqlite)
    log_in(page, served, "administrator", "/models")
    page.get_by_role("button", name="Roll back").click()
    page.keyboard.press("Escape")
    expect(page.locator("#version-1")).to_contain_text("In use")
    page.get_by_role("button", name="Roll back").click()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.locator("#version-0")).to_contain_text("In use")

    page.get_by_role("link", name="Users").click()
    page.get_by_label("Name").fill("night-shift")
    page.keyboard.press("Enter")
    expect(page.locator("#secret-token")).to_contain_text("vdt1_")
    served.tokens["new"] = page.locator("#secret-token").inner_text()
    page.context.clear_cookies()
    expect(page.get_by_label("Token", exact=True)).to_be_visible()
    log_in(page, served, "new", "/users")
    expect(page.locator("h1")).to_have_text("Not for your role")


def test_every_view_is_legible_in_light_and_dark_wide_and_narrow(page, served, sqlite):
    key = scene.fill(sqlite, "a name that goes on and on " * 3)
    log_in(page, served, "administrator")
    for view in [*VIEWS, "audit", f"incidents/{key}", "incidents/999"]:
        page.goto(f"{served.address}/{view}")
        for scheme, width in (("light", 1280), ("dark", 360), ("dark", 800)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate(AUDIT) == [], (view, scheme, width)


def test_a_report_works_offline_and_prints(page, vedette, tmp_path):
    report, asked = tmp_path / "report.html", []
    vedette("demo", "--report", report, check=True)
    page.context.set_offline(True)
    page.on("request", lambda request: asked.append(request.url))
    page.goto(report.as_uri())
    assert asked == [report.as_uri()]
    assert page.evaluate(AUDIT) == []
    shown = page.locator(".incidents tbody tr:visible")
    total = shown.count()
    link = shown.last.get_by_role("link")
    title, id = link.inner_text(), link.get_attribute("href").removeprefix("#incident-")
    page.get_by_label("Search").fill(id)
    expect(shown).to_have_count(1)
    shown.get_by_role("link").click()
    expect(page.locator(f"#incident-{id}").get_by_role("heading", name=title)).to_be_in_viewport()
    assert page.pdf().count(b"/Type /Page\n") > total > 1
