import pytest

from layerplan.runtime.importers.formats import import_files


@pytest.fixture
def imported(tmp_path):
    """Import texts, given by device, with no margin unless one is asked for."""

    def run(form, margin=1, fallback=None, **texts):
        for device, text in texts.items():
            (tmp_path / f"{device}.txt").write_text(text, encoding="utf-8")
        return import_files(form, {x: tmp_path / f"{x}.txt" for x in texts}, margin=margin, fallback=fallback)

    return run


@pytest.fixture(scope="session")
def times():
    return lambda table: {layer.name: layer.time for layer in table.layers}
