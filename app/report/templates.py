"""The templates of this folder. Every value is escaped, and a name that is not given is an error."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...base.units import format_time


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _usd(value: float) -> str:
    return f"${value:,.0f}" if value >= 100 or value % 1 == 0 else f"${value:.3g}"


def fill(template: str, **values: object) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {"time": format_time, "figure": _figure, "percent": "{:.1%}".format, "usd": _usd}
    return templates.get_template(template).render(values)
