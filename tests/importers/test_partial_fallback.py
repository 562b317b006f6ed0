"""A block that a DLA ran only in part is booked on a device that occupies both it and the GPU."""

import io

import pytest

import layerplan
from layerplan.reports.importing import print_import
from layerplan.runtime.importers.block_folder import BlockFile, BlockFolder
from layerplan.runtime.importers.formats import import_files
from support.profiles import dla_build, trtexec_json, trtexec_log

BUILD = dla_build("[W] [TRT] Calibrator is not being used.")
REFORMAT = "Reformatting CopyNode for Input Tensor 0 to x"


def import_blocks(folder, turns, devices=("gpu", "dla0")):
    """Import blocks whose rows are given as letters: D takes 3 ms on the DLA, and G 1 ms on the GPU."""
    blocks = [
        BlockFile(name=f"b{index}", file="b.onnx", after=[f"b{index - 1}"] if index else [])
        for index in range(len(turns))
    ]
    (folder / "blocks.json").write_text(BlockFolder(model="net.onnx", blocks=blocks).model_dump_json())
    for device in devices:
        (profiles := folder / "profiles" / device).mkdir(parents=True)
        for block, letters in zip(blocks, turns, strict=True):
            rows = [(f"{{ForeignNode[l{n}]}}", 3) if x == "D" else (f"l{n}", 1) for n, x in enumerate(letters)]
            (profiles / f"{block.name}.json").write_text(trtexec_json([("all", 6)] if device == "gpu" else rows))
            (profiles / f"{block.name}.log").write_text("" if device == "gpu" else BUILD)
    return import_files("trtexec", folder, margin=1)


def test_a_whole_networks_rows_that_another_profile_fuses(imported, tmp_path):
    rows = [("{ForeignNode[a...b]}", 10), (REFORMAT, 0.25), ("c", 1), ("{ForeignNode[d...e]}", 3), (REFORMAT, 0.5)]
    rows.append(("f", 1))
    gpu = trtexec_json([("a + b", 2), ("c", 0.5), ("d + e + f", 6)])
    table = imported("trtexec", gpu=gpu, dla=BUILD + trtexec_log(rows))
    assert [layer.time for layer in table.layers] == [{"gpu": 2, "dla": 10}, {"gpu": 1}, {"gpu": 6, "dla+gpu": 4.5}]
    assert table.workload(rate=1).occupied()["dla+gpu"] == ["dla", "gpu"]


def test_the_printed_devices_load_the_table_and_keep_both_busy(tmp_path):
    table = import_blocks(tmp_path, ["D", "DG"], ("gpu", "dla0", "dla1"))
    table.layers[1].transfer.update({"dla0+gpu": 0.5, "gpu": {"dla0+gpu": 0.25}, "dla1+gpu": {"dla0+gpu": 2.0}})
    (tmp_path / "net.csv").write_text(table.to_csv())
    assert "transfer_dla0+gpu (ms)" in table.to_csv()
    print_import(table, printed := io.StringIO())
    assert "one more entry in its `devices`: {name: dla1+gpu, occupies: [dla1, gpu]}\n" in printed.getvalue()

    devices = printed.getvalue().splitlines()[0].partition("devices ")[2]
    tasks = "".join(f"- {{name: {name}, period: 100, layers: net.csv}}\n" for name in "ab")
    (tmp_path / "two.yaml").write_text(f"devices: {devices}\ntasks:\n{tasks}")
    workload = layerplan.load(tmp_path / "two.yaml")
    assert workload.tasks[0].layers == table.layers

    def violations(start):
        slots = {"a": [("dla0", 0), ("dla0+gpu", 10)], "b": [("gpu", start), ("gpu", 50)]}
        tasks = [
            {"name": name, "layers": [{"name": f"b{n}", "device": x, "start": at} for n, (x, at) in enumerate(own)]}
            for name, own in slots.items()
        ]
        return layerplan.check(workload, {"tasks": tasks}).violations

    assert violations(14) == []
    assert len(violations(13)) == 1


def test_the_gpu_is_declared_even_without_a_profile(tmp_path):
    table = import_blocks(tmp_path, ["DG"], ("dla0",))
    assert table.layers[0].time == {"dla0+gpu": 4}
    assert table.workload(rate=1).device_names() == ["dla0", "gpu", "dla0+gpu"]


@pytest.mark.parametrize(
    ("turns", "booked", "cap"),
    [
        (["DG", "D", "GD"], [0, 2], 16),
        (["DGD"], [0], 15),
        (["DDG"], [0], 15),
        (["DG", "DG", "DGD"], [0, 1, 2], 13),
        (["DG" * 9, "D", "DG" * 2], [2], 15),
        (["DG" * 10], [], 16),
    ],
    ids=["apart", "two turns", "a split turn", "neighbours are one segment", "the fewest first", "too many"],
)
def test_the_cap_leaves_room_for_every_loadable(tmp_path, turns, booked, cap):
    table = import_blocks(tmp_path, turns)
    assert [index for index, layer in enumerate(table.layers) if "dla0+gpu" in layer.time] == booked
    assert table.max_segments == {"dla0": cap}
    assert ("dla0+gpu" in table.devices) == bool(booked)
    assert any("too many of the DLA's loadables" in note for note in table.notes) == (len(turns[0]) > 9)
