import pytest

from layerplan.runtime.importers.formats import import_files


@pytest.fixture
def imported(tmp_path):
    """Import texts, given by device, with no margin unless one is asked for."""

    def run(form, margin=1, fallback=None, assume_dla=False, **texts):
        for device, text in texts.items():
            (tmp_path / f"{device}.txt").write_text(text, encoding="utf-8")
        files = {device: tmp_path / f"{device}.txt" for device in texts}
        return import_files(form, files, margin=margin, fallback=fallback, assume_dla=assume_dla)

    return run


@pytest.fixture(scope="session")
def times():
    return lambda table: {layer.name: layer.time for layer in table.layers}
