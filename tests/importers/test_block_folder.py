"""A folder of blocks, timed by its script with a mock of trtexec, and imported."""

import itertools
import json
import os
import subprocess

import pytest

import layerplan
from layerplan.runtime.importers.block_folder import BlockFile, BlockFolder, timing_script
from layerplan.runtime.importers.formats import import_files
from support.profiles import trtexec_json

# It finds its answer beside the model, as MODEL.gpu or MODEL.dla0, and has one DLA core.
MOCK = """#!/bin/sh
[ "$1" != --help ] || { echo "&&&& RUNNING TensorRT.trtexec [TensorRT v$VERSION] # trtexec --help"; exit; }
device=gpu
for word; do
    case $word in
        --onnx=*) model=${word#*=} ;;
        --exportProfile=*) profile=${word#*=} ;;
        --useDLACore=*) device=dla${word#*=} ;;
    esac
    printf '<%s>' "$word"
done
[ $device != dla1 ] || { echo "[E] Cannot create DLA engine, 1 not available"; exit 1; }
cp "$model.$device" "$profile"
"""
ODD = "it's $(touch hit) `touch hit`"


def on_dla(time):
    reformat = "Reformatting CopyNode for {} Tensor 0 to x"
    return [(reformat.format("Input"), time / 100), ("{ForeignNode[x...y]}", time), (reformat.format("Output"), 0.5)]


BLOCKS = {
    "stem": ([], {"gpu": [("a", 1), ("a copy", 1)], "dla0": on_dla(10)}),
    ODD: (["stem"], {"gpu": [("b", 3)], "dla0": on_dla(20)}),
    "side": (["stem"], {"gpu": [("c", 4)], "dla0": [*on_dla(30), ("c", 1)]}),
    "join": ([ODD, "side"], {"gpu": [("d", 5)], "dla0": [("d", 5)]}),
    "head": (["join"], {"gpu": [("e", 6)]}),
}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "my blocks").mkdir()
    blocks = [BlockFile(name=name, file=f"{name}.onnx", after=after) for name, (after, _) in BLOCKS.items()]
    index = BlockFolder(model="net.onnx", blocks=blocks)
    (folder / "blocks.json").write_text(index.model_dump_json())
    (folder / "time.sh").write_text(timing_script(index))
    for name, (_, answers) in BLOCKS.items():
        for device, rows in answers.items():
            (folder / f"{name}.onnx.{device}").write_text(trtexec_json(rows))
    (tmp_path / "trtexec").write_text(MOCK)
    (tmp_path / "trtexec").chmod(0o755)
    return folder


def run_script(folder, *arguments, version="100300"):
    environment = {"PATH": f"{folder.parent}:{os.environ['PATH']}", "VERSION": version}
    command = ["sh", f"{folder.name}/time.sh", *arguments]
    return subprocess.run(command, cwd=folder.parent, env=environment, capture_output=True, text=True)


def delays(layer, devices):
    """The transfer between each two devices, whether the layer gives it by source or for all."""
    pairs = [(source, layer.transfer.get(target, 0)) for source, target in itertools.permutations(devices, 2)]
    return [delay.get(source, 0) if isinstance(delay, dict) else delay for source, delay in pairs]


def test_each_block_becomes_a_layer(folder):
    done = run_script(folder, "--fp16", "--shapes=a b")
    assert (done.returncode, done.stdout.count("no dla1"), done.stdout.count("failed")) == (1, 1, 1)
    assert (
        "<--verbose><--useDLACore=0><--allowGPUFallback><--fp16><--shapes=a b>"
        in (folder / "profiles/dla0/stem.log").read_text()
    )
    assert not list(folder.parent.rglob("hit"))

    table = import_files("trtexec", folder, margin=1)
    odd = table.layers[1].name
    assert [(layer.time, layer.transfer, layer.after) for layer in table.layers] == [
        ({"gpu": 2, "dla0": 10.1}, {}, None),
        ({"gpu": 3, "dla0": 20}, {"gpu": 0.5, "dla0": 0.2}, None),
        # A part of it fell back, so it takes both devices, for 0.3 + 30 + 0.5 + 1 ms.
        ({"gpu": 4, "dla0+gpu": 31.8}, {"gpu": 0.5, "dla0+gpu": {"dla0": 0.5, "gpu": 0}}, ["stem"]),
        ({"gpu": 5}, {"gpu": {"dla0": 0.5, "dla0+gpu": 0}}, [odd, "side"]),  # all of it did
        ({"gpu": 6}, {}, None),  # trtexec failed
    ]
    assert sorted(note.split('"')[1] for note in table.notes) == ["head", "join", "side"]
    assert [(x.name, x.max_segments) for x in table.workload(rate=1).segmented_devices()] == [
        ("dla0", 16),
        ("dla0+gpu", None),
    ]

    (folder / "table.csv").write_text(table.to_csv())
    task = {"name": "t", "rate": 1, "layers": "table.csv"}
    (folder / "workload.json").write_text(json.dumps({"devices": table.declared_devices(), "tasks": [task]}))
    loaded = layerplan.load(folder / "workload.json").tasks[0].layers
    for written, read in zip(table.layers, loaded, strict=True):
        assert (read.name, read.time, read.after) == (written.name, written.time, written.after)
        assert delays(read, table.devices) == delays(written, table.devices)


@pytest.mark.parametrize("version", ["8601", "100300"])
def test_each_device_can_be_timed_at_a_precision_of_its_own(folder, version):
    run_script(folder, "gpu", "--fp16", version=version)
    run_script(folder, "dla0", "--int8", version=version)
    assert (folder / "profiles/gpu/stem.log").read_text().endswith("<--separateProfileRun><--fp16>")
    assert (folder / "profiles/dla0/stem.log").read_text().endswith("<--allowGPUFallback><--int8>")
    assert import_files("trtexec", folder).layers[0].time.keys() == {"gpu", "dla0"}


@pytest.mark.parametrize(("flag", "tool"), [("--fp16", "autocast"), ("--int8", "quantization"), ("--best", "quant")])
def test_tensorrt_11_gets_no_flag_that_it_lacks(folder, flag, tool):
    assert run_script(folder, "gpu", version="110300").returncode == 0
    log = (folder / "profiles/gpu/stem.log").read_text()
    assert "--separateProfileRun" not in log

    refused = run_script(folder, "gpu", flag, version="110300")
    assert refused.returncode == 2
    assert f"python -m modelopt.onnx.{tool}" in refused.stderr
    assert import_files("trtexec", folder).devices == ["gpu"]  # the earlier profiles are still there


def test_profiles_must_be_there_and_be_of_these_blocks(folder):
    with pytest.raises(layerplan.InputError, match=r"run `sh time\.sh`"):
        import_files("trtexec", folder)
    assert run_script(folder, "npu").returncode == 2
    assert run_script(folder, "gpu").returncode == 0
    assert import_files("trtexec", folder).devices == ["gpu"]
    index = json.loads((folder / "blocks.json").read_text())
    index["blocks"][0]["outputs"] = ["another"]
    (folder / "blocks.json").write_text(json.dumps(index))
    with pytest.raises(layerplan.InputError, match="before the model was split anew"):
        import_files("trtexec", folder)


def test_a_blocks_log_shows_its_fallback_and_cannot_be_left_out(folder):
    run_script(folder, "gpu", "dla0")
    log = folder / "profiles/dla0/stem.log"
    warning = "[W] [TRT] Layer '{}' (ELEMENTWISE): Unsupported on DLA. Switching this layer's device type to GPU."
    log.write_text("\n".join([log.read_text(), warning.format("x"), warning.format("y")]))
    assert list(import_files("trtexec", folder).layers[0].time) == ["gpu"]
    log.unlink()
    with pytest.raises(layerplan.InputError, match=r"stem\.json: no log shows"):
        import_files("trtexec", folder)
