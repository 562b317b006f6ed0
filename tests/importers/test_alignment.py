"""Several devices' profiles as one table."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layerplan import InputError
from support.profiles import onnxruntime_trace, openvino_csv, tflite_log, trtexec_json, trtexec_log

GPU = trtexec_json([("a + b", 1), ("c", 2), ("d", 4), ("e input reformatter 0", 0.5), ("e", 8), ("f", 16)])


def test_what_one_device_fused_is_one_layer_on_all(imported, times):
    other = trtexec_json([("a", 10), ("PWN(PWN(b), c)", 20), ("e || d", 40), ("f", 80)])
    assert times(imported("trtexec", gpu=GPU, old=other)) == {
        "a...c": {"gpu": 3, "old": 30},
        "e + d": {"gpu": 12.5, "old": 40},  # the reformatter runs whichever device came before
        "f": {"gpu": 16, "old": 80},
    }


@pytest.mark.parametrize(
    "rows",
    [
        [("c to nvm", 0.25), ("{d,e}", 0.5), ("{d,e} output reformatter 0", 29.5), ("e copy finish", 0.125)],
        [
            ("Reformatting CopyNode for Input Tensor 0 to {ForeignNode[d...e]}", 0.25),
            ("{ForeignNode[d...e]}", 30),
            ("Reformatting CopyNode for Input Tensor 0 to f", 0.125),
        ],
    ],
)
def test_fallback_is_gpu_time_and_crossing_is_a_transfer(imported, times, rows):
    table = imported("trtexec", gpu=GPU, dla=trtexec_json([("a + b", 1), ("c", 3), *rows, ("f", 15)]))
    assert times(table) == {"a + b": {"gpu": 1}, "c": {"gpu": 3}, "d...e": {"gpu": 12.5, "dla": 30}, "f": {"gpu": 16}}
    assert [layer.transfer for layer in table.layers] == [{}, {}, {"dla": 0.25}, {"gpu": 0.125}]
    assert any("Little can be split" in note and "layerplan split" in note for note in table.notes)


def test_conversions_at_the_networks_ends_are_not_lost(imported, times):
    rows = [("x to nvm", 1), ("{ForeignNode[a...f]}", 30), ("Reformatting CopyNode for Output Tensor 0 to y", 2)]
    assert times(imported("trtexec", gpu=GPU, dla=trtexec_json(rows))) == {"a...f": {"gpu": 31.5, "dla": 33}}


def test_a_log_tells_a_dla_from_myelin(imported, times):
    build = "DLACore: 0\n[DlaLayer] {ForeignNode[a...b]}\n[GpuLayer] MYELIN: {ForeignNode[c...d]}\n"
    table = trtexec_log([("{ForeignNode[a...b]}", 1), ("{ForeignNode[c...d]}", 2)])
    assert times(imported("trtexec", npu=build + table)) == {"a...b": {"npu": 1}, "c...d": {"gpu": 2}}
    assert times(imported("trtexec", rtx=table)) == {"a...b": {"rtx": 1}, "c...d": {"rtx": 2}}


def test_a_block_that_partly_fell_back_is_the_hosts(imported, times):
    table = imported("trtexec", gpu=GPU, dla=trtexec_json([("{a}", 5), ("b", 1), ("{c,d,e,f}", 9)]))
    assert times(table) == {"a + b": {"gpu": 1}, "c...f": {"gpu": 30.5, "dla": 9}}
    assert any('dla has no time for "a + b"' in note for note in table.notes)


@pytest.mark.parametrize(
    ("rows", "shown"),
    [
        ([("a + b + c", 1), ("mystery", 7), ("d + e + f", 1)], 'only on old:\n  "mystery"  7 ms'),
        ([("a + b + c", 1), ("f", 1)], 'only on gpu:\n  "d"  4 ms\n  "e"  8 ms'),
        ([("{ForeignNode[x...y]}", 1)], "ForeignNode"),
    ],
)
def test_what_cannot_be_aligned_is_shown(imported, rows, shown):
    with pytest.raises(InputError, match="cannot be aligned") as raised:
        imported("trtexec", gpu=GPU, old=trtexec_json(rows))
    assert shown in str(raised.value)


def test_a_delegates_partition_takes_the_operators_before_its_outputs(imported, times):
    names = {"stem": 1, "trunk": 2, "pool": 4, "squeeze": 8, "side": 16, "join": 32, "out": 64}
    operators = [("CONV_2D", f"[{name}]:0", time, 1) for name, time in names.items()]
    cpu = tflite_log(operators)
    rows = [("TfLiteNnapiDelegate", "[trunk, side]:9", 3, 1), ("POOL", "[pool]:2", 4, 1)]
    npu = tflite_log([*rows, ("TfLiteNnapiDelegate", "[out]:10", 5, 1)])
    table = imported("tflite", npu=npu, big=tflite_log([row for row in operators if row[1] != "[squeeze]:0"]))
    assert list(times(table).values()) == [{"big": 19, "npu": 3}, {"big": 4}, {"big": 96, "npu": 5}]
    # Either partition may hold "squeeze", which runs after the pool but before the first partition's last operator.
    assert list(times(imported("tflite", npu=npu, big=cpu)).values()) == [{"big": 127}]
    with pytest.raises(InputError, match='--fallback which of "big", "little"'):
        imported("tflite", npu=npu, big=cpu, little=cpu)
    assert imported("tflite", fallback="little", npu=npu, big=cpu, little=cpu).devices == ["npu", "big", "little"]


def test_onnxruntimes_renamed_nodes_are_aligned(imported, times):
    plain = [(name, "Conv", "CPU", 2**n) for n, name in enumerate(["/c1", "/r1", "/cat", "/c2", "/r2", "/top"])]
    rows = [("/r1_output_0_nchwc", "Conv", "CPU", 1), ("ReorderOutput", "ReorderOutput", "CPU", 1)]
    rows += [("/cat", "Concat", "CPU", 1), ("fused /c2", "FusedConv", "CPU", 1), ("/top", "Softmax", "CPU", 1)]
    assert times(imported("onnxruntime", little=onnxruntime_trace(plain), big=onnxruntime_trace(rows))) == {
        "/c1.../r1": {"little": 3, "big": 1},
        "/cat": {"little": 4, "big": 2},
        "/c2.../r2": {"little": 24, "big": 1},
        "/top": {"little": 32, "big": 1},
    }


def test_an_execution_providers_subgraph_and_its_copies(imported):
    cpu = onnxruntime_trace([(name, "Conv", "CPU", 4) for name in "abc"])
    rows = [("TRTKernel_graph_0", "TRTKernel_graph_0", "Tensorrt", 1), ("Memcpy", "MemcpyToHost", "CUDA", 0.5)]
    body, tail = imported("onnxruntime", cpu=cpu, gpu=onnxruntime_trace([*rows, ("c", "NMS", "CPU", 4)])).layers
    assert (body.time, tail.time, tail.transfer) == ({"cpu": 8, "gpu": 1}, {"cpu": 4}, {"cpu": 0.5})


def test_openvinos_layers_that_did_not_run_were_fused(imported, times):
    cpu = openvino_csv([("a/WithoutBiases", "Convolution", 1), ("b", "Relu", None), ("c", "Pool", 2)])
    gpu = openvino_csv([("a", "Convolution", 4), ("b", "Relu", 8), ("c", "Pool", 16)])
    assert list(times(imported("openvino", cpu=cpu, gpu=gpu)).values()) == [
        {"cpu": 1, "gpu": 12},
        {"cpu": 2, "gpu": 16},
    ]


@settings(max_examples=60)
@given(st.lists(st.sets(st.integers(1, 11)), min_size=2, max_size=4))
def test_layers_end_exactly_where_every_devices_rows_end(imported, cuts):
    def spans(inner):
        return [range(*ends) for ends in itertools.pairwise([0, *sorted(inner), 12])]

    def time(span, device):
        return sum(2**n for n in span) * (device + 1)

    texts = {
        f"d{device}": trtexec_json([(" + ".join(f"n{n}" for n in span), time(span, device)) for span in spans(inner)])
        for device, inner in enumerate(cuts)
    }
    expected = [{f"d{x}": time(span, x) for x in range(len(cuts))} for span in spans(set.intersection(*cuts))]
    assert [layer.time for layer in imported("trtexec", **texts).layers] == expected
