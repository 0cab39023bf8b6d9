"""The template environment: the shared templates, and the words and geometry that they use."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from vedette import __version__
from vedette.outputs.terminal import SEVERITIES
from vedette.outputs.views.advice import TECHNIQUES, next_steps
from vedette.outputs.views.charts import compact, ruler
from vedette.outputs.views.tree import BELOW
from vedette.records import wording
from vedette.records.taxonomy import SUBTYPES, Family
from vedette.risk.scores import band_of

STATIC = Path(__file__).with_name("static")
FAMILIES = {
    Family.NETWORK_DDOS: "Network DDoS",
    Family.REFLECTION_DDOS: "Reflection DDoS",
    Family.APPLICATION_DDOS: "Application DDoS",
    Family.LOW_RATE_DOS: "Low-rate DoS",
    Family.BOTNET: "Botnet",
    Family.SCAN: "Scan",
    Family.BRUTE_FORCE: "Brute force",
    Family.UNKNOWN: "Unknown",
}


def environment(*own_templates: Path) -> Environment:
    pages = Environment(
        loader=FileSystemLoader([*own_templates, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    pages.filters.update(
        band=band_of,
        compact=compact,
        counted=wording.counted,
        duration=wording.duration_text,
        number="{:,.0f}".format,
        percent="{:.0%}".format,
        score="{:.2f}".format,
        size=wording.size_text,
        time=wording.time_text,
    )
    pages.globals.update(
        BELOW=BELOW,
        FAMILIES=FAMILIES,
        SEVERITIES=SEVERITIES,
        SUBTYPES=SUBTYPES,
        TECHNIQUES=TECHNIQUES,
        VERSION=__version__,
        next_steps=next_steps,
        ruler=ruler,
        span_text=wording.span_text,
    )
    return pages
