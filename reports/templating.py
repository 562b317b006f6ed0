"""The Jinja templates in `reports/templates`, from which pages and C files are written."""

import functools
from typing import Any

import jinja2

from layerplan.reports.parts import shown
from layerplan.reports.prose import with_code


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("layerplan.reports"),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": shown, "with_code": with_code}
    # For `tojson`: `vars` writes a figure's dataclass as an object of its fields.
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": vars}
    return environment


def render(template: str, **values: Any) -> str:
    """Fill in one of the templates."""
    return _templates().get_template(template).render(**values)
