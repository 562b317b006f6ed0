import pytest

import layerplan
from layerplan.api.kinds import KINDS
from layerplan.reports.study.design import gather_solvers
from layerplan.reports.study.journal import StudyJournal
from layerplan.reports.study.local_modules import local_modules

RUN = b'{"version": 1, "key": "abc-1.0", "status": "feasible", "seconds": 1.5}\n'


@pytest.mark.parametrize("tail", [b"", b'{"ver', RUN[:40], b"\0\0\0", bytes(9) + RUN[9:], b"\r\n"])
def test_an_unfinished_line_is_passed_over(tmp_path, tail):
    (tmp_path / "journal.jsonl").write_bytes(RUN + tail)
    journal = StudyJournal(tmp_path)
    assert (journal.finished["abc-1.0"].seconds, journal.releases()) == (1.5, ["1.0"])


@pytest.mark.parametrize("line", [b"Dear diary", b'{"version": 1}', RUN.replace(b"1.5", b"null"), b"[]"])
def test_a_foreign_line_is_refused(tmp_path, line):
    (tmp_path / "journal.jsonl").write_bytes(RUN + line)
    with pytest.raises(layerplan.InputError, match="line 2 is not a run"):
        StudyJournal(tmp_path)


def test_a_change_to_a_module_beside_a_users_solver_makes_it_a_new_solver(tmp_path, monkeypatch):
    def identity():
        return gather_solvers(KINDS["selection"], str(tmp_path / "mine.py"), counted=False)[0].identity

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text("import json\n\ndef solve(problem, **_):\n    import my_settings\n")
    (tmp_path / "my_settings.py").write_text("DEPTH = 1")
    first = identity()
    (tmp_path / "unrelated.py").write_text("DEPTH = 2")
    assert identity() == first
    (tmp_path / "my_settings.py").write_text("DEPTH = 2")
    assert identity() != first


def test_modules_are_found_in_plain_folders_in_packages_and_past_broken_ones(tmp_path):
    files = {
        "mine.py": "import broken, plain.helper\nfrom package import inner\ndef later():\n    from . import missing",
        "broken.py": "def (",
        "package/__init__.py": "",
        "package/deep.py": "import package.inner",
        "package/inner.py": "from .deep import name",
        "plain/helper.py": "import json",
    }
    for name, text in (files | {"package/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert local_modules(tmp_path / "mine.py") == [tmp_path.resolve() / name for name in list(files)[1:]]


def test_a_study_too_large_is_refused_before_it_is_listed(tmp_path):
    with pytest.raises(layerplan.InputError, match="1,000,000 runs"):
        layerplan.compare(layerplan.generate("selection", 11), "grasp", tmp_path, seeds=100_000)
