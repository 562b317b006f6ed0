"""The table and the workload that an import writes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layerplan
from layerplan.runtime.importers.formats import import_files
from support.profiles import dla_build, trtexec_json, trtexec_log

ROWS = [("a + b", 1), ("c", 2)]


def read_back(folder, table, unit="ms"):
    (folder / "table.csv").write_text(table.to_csv(), encoding="utf-8")
    document = {"unit": unit, "devices": table.devices, "tasks": [{"name": "t", "rate": 1, "layers": "table.csv"}]}
    (folder / "workload.json").write_text(json.dumps(document))
    return layerplan.load(folder / "workload.json").tasks[0].layers


NAMES = st.text("a1 ,;|\"'=-\t\\é层#[].", min_size=1, max_size=8) | st.sampled_from(["Total", "sum", "null", "layer"])


@settings(max_examples=60)
@given(st.lists(st.tuples(NAMES, st.floats(0.0001, 2000)), min_size=1, max_size=6))
def test_a_workload_reads_the_table_unchanged(imported, tmp_path, rows):
    table = imported("trtexec", gpu=trtexec_json(rows))
    assert read_back(tmp_path, table) == table.layers
    assert not any(line.startswith(("=", "-", "+", "@")) for line in table.to_csv().splitlines())


def test_a_workload_in_another_unit_refuses_the_table(imported, tmp_path):
    with pytest.raises(layerplan.InputError, match="not in the workload's unit"):
        read_back(tmp_path, imported("trtexec", gpu=trtexec_json(ROWS)), unit="us")
    table = import_files("trtexec", {"gpu": tmp_path / "gpu.txt"}, unit="us")
    assert [layer.time for layer in read_back(tmp_path, table, unit="us")] == [{"gpu": 1300}, {"gpu": 2600}]


@pytest.mark.slow
def test_the_table_alone_is_on_standard_output(cli, tmp_path):
    (tmp_path / "a=b.json").write_text(trtexec_json(ROWS))
    done = cli("import", "trtexec", "gpu=a=b.json")
    rows = ["layer,gpu (ms),how it was measured", "a + b,1.3,trtexec with margin 1.3", "c,2.6,trtexec with margin 1.3"]
    assert done.stdout.splitlines() == rows
    assert done.stderr.split()[-5:] == ["gpu", "2", "3", "3", "3.9"]


@pytest.mark.parametrize("name", ["net.yaml", "net.json"])
@pytest.mark.slow
def test_a_rate_makes_a_workload(cli, tmp_path, name):
    (tmp_path / "gpu.json").write_text(trtexec_json(ROWS))
    assert cli("import", "trtexec", "gpu=gpu.json", "--rate", "100/3", "--margin", 2, "-o", name).returncode == 0
    workload = layerplan.load(tmp_path / name)
    assert (workload.origin["format"], float(workload.origin["margin"])) == ("trtexec", 2)
    assert workload.timings()["gpu"].period == 30
    assert [layer.time for layer in workload.tasks[0].layers] == [{"gpu": 2}, {"gpu": 4}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "gpu.json"], "is an input"),
        (["-o", "net.yaml"], "needs one of --rate and --period"),
        (["-o", "net.csv", "--rate", 3], "has no --rate"),
    ],
)
@pytest.mark.slow
def test_bad_usage_writes_nothing(cli, tmp_path, arguments, message):
    (tmp_path / "gpu.json").write_text(trtexec_json(ROWS))
    done = cli("import", "trtexec", "gpu=gpu.json", *arguments)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == [trtexec_json(ROWS)]


@pytest.mark.parametrize(
    ("form", "files", "options", "message"),
    [
        ("trtexec", ["x.json"], {}, "not DEVICE=FILE"),
        ("trtexec", ["gpu=x", "GPU=y"], {}, "two profiles"),
        ("trtexec", ["layer=x"], {}, "cannot name a device"),
        ("trtexec", ["gpu=x"], {"margin": 0.3}, "margin: .* 1"),
        ("trtexec", ["gpu=x"], {"margin": float("nan")}, "margin"),
        ("trtexec", ["gpu=x"], {}, "x: cannot be read"),
        ("tensorrt", ["gpu=x"], {}, "unknown format"),
        ("lad", ["a", "b"], {"margin": 2}, "takes no margin"),
    ],
)
def test_bad_arguments_are_named(form, files, options, message):
    with pytest.raises(layerplan.InputError, match=message):
        import_files(form, files, **options)


def test_every_sample_agrees_with_its_own_total(shared, tmp_path):
    paths = sorted((shared / "data/profiles").glob("*/*"))
    assert paths
    for path in paths:
        files = {"dla" if "dla" in path.name else "x": path}
        table = import_files(path.parent.name.partition("-")[0], files, assume_dla="orin" in path.name)  # no build log
        (totals,) = table.totals
        assert totals.measured == pytest.approx(totals.stated, rel=0.02), path
        written = sum(sum(x.time.values()) + sum(x.transfer.values()) for x in read_back(tmp_path, table))
        assert written == pytest.approx(totals.planned, rel=1e-4), path
        assert totals.planned >= 1.2999 * totals.measured, path


def test_the_xavier_pair_schedules(shared):
    files = {x: shared / f"data/profiles/trtexec-json/trt7_xavier_googlenet_{x}.json" for x in ("gpu", "dla")}
    table = import_files("trtexec", files, margin=1)
    # The DLA: its input, its launch, and the wait that is counted on the reformatter.
    assert table.layers[0].time == pytest.approx({"gpu": 1.92469, "dla": 0.0360737 + 0.157607 + 3.33194}, rel=1e-5)
    assert any(note.startswith("Little can be split: of 2 layers") for note in table.notes)
    assert layerplan.solve(table.workload(rate=30), solver="grasp", iterations=5).objective == pytest.approx(
        1.93492, rel=1e-5
    )


@pytest.mark.slow
def test_the_devices_that_an_import_prints_hold_a_dla_to_its_loadables(cli, tmp_path):
    (tmp_path / "gpu.json").write_text(trtexec_json(ROWS))
    (tmp_path / "dla.log").write_text(dla_build("[W] [TRT] hot") + trtexec_log([("{ForeignNode[a...c]}", 5)]))
    done = cli("import", "trtexec", "gpu=gpu.json", "dla0=dla.log", "-o", "net.csv")
    devices = done.stdout.splitlines()[1].partition("devices ")[2]
    assert devices == "[gpu, {name: dla0, max_segments: 16, segment_overhead: 0}]"

    tasks = "".join(f"- {{name: {name}, period: 1000, layers: net.csv}}\n" for name in "abc")
    (tmp_path / "three.yaml").write_text(f"devices: {devices}\ntasks:\n{tasks}")
    (device,) = layerplan.load(tmp_path / "three.yaml").segmented_devices()
    assert (device.name, device.max_segments) == ("dla0", 16)
