"""Several devices' profiles as one table."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layerplan import InputError
from layerplan.runtime.importers.formats import import_files
from support.profiles import dla_build, onnxruntime_trace, openvino_csv, tflite_log, trtexec_json, trtexec_log

BUILD = dla_build("[W] [TRT] Calibrator is not being used.")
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
    table = imported("trtexec", gpu=GPU, dla=BUILD + trtexec_log([("a + b", 1), ("c", 3), *rows, ("f", 15)]))
    assert times(table) == {"a + b": {"gpu": 1}, "c": {"gpu": 3}, "d...e": {"gpu": 12.5, "dla": 30}, "f": {"gpu": 16}}
    assert [layer.transfer for layer in table.layers] == [{}, {}, {"dla": 0.25}, {"gpu": 0.125}]
    assert any("Little can be split" in note and "layerplan split" in note for note in table.notes)


def test_conversions_at_the_networks_ends_are_not_lost(imported, times):
    rows = [("x to nvm", 1), ("{ForeignNode[a...f]}", 30), ("Reformatting CopyNode for Output Tensor 0 to y", 2)]
    assert times(imported("trtexec", gpu=GPU, dla=BUILD + trtexec_log(rows))) == {"a...f": {"gpu": 31.5, "dla": 33}}


def test_a_log_tells_a_dla_from_myelin(imported, times):
    build = "DLACore: 0\n[DlaLayer] {ForeignNode[a...b]}\n[GpuLayer] MYELIN: {ForeignNode[c...d]}\n"
    table = trtexec_log([("{ForeignNode[a...b]}", 1), ("{ForeignNode[c...d]}", 2)])
    assert times(imported("trtexec", npu=build + table)) == {"a...b": {"npu": 1}, "c...d": {"gpu": 2}}
    assert times(imported("trtexec", rtx=table)) == {"a...b": {"rtx": 1}, "c...d": {"rtx": 2}}


def test_a_block_that_partly_fell_back_takes_both_devices(imported, times):
    table = imported("trtexec", gpu=GPU, dla=BUILD + trtexec_log([("{a}", 5), ("b", 1), ("{c,d,e,f}", 9)]))
    assert times(table) == {"a + b": {"gpu": 1, "dla+gpu": 6}, "c...f": {"gpu": 30.5, "dla": 9}}
    assert table.notes[0].startswith('dla ran only a part of "a + b"')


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
    types = {"/c1": "Conv", "/r1": "Relu", "/cat": "Concat", "/c2": "Conv", "/r2": "Relu", "/top": "Softmax"}
    plain = [(name, kind, "CPU", 2**n) for n, (name, kind) in enumerate(types.items())]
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


def on_cpu(*rows, **options):
    return onnxruntime_trace([(name, kind, "CPU", time) for name, kind, time in rows], **options)


def columns(table):
    return [tuple(layer.time[device] for device in table.devices) for layer in table.layers]


def test_quantising_rows_go_with_the_convolution_that_fused_them(imported):
    fused = [("x_Q", "QuantizeLinear", 1), ("Transpose", "Transpose", 1)]
    fused += [("c1_token_1", "QLinearConv", 4), ("c2_token_4", "QLinearConv", 8)]
    basic = [("x_Q", "QuantizeLinear", 1), ("x_D", "DequantizeLinear", 2), ("c1", "Conv", 4)]
    basic += [("c1_Q", "QuantizeLinear", 8), ("c1_D", "DequantizeLinear", 16), ("c2", "Conv", 32)]
    assert columns(imported("onnxruntime", a=on_cpu(*fused), b=on_cpu(*basic))) == [(2, 1), (4, 14), (8, 48)]


def test_a_renamed_convolution_finds_its_counterpart_on_a_branch_taken_in_another_order(imported):
    blocked = [("stem_output_0_nchwc", "Conv", 1), ("relu_output_0_nchwc", "Conv", 2)]
    blocked += [("skip_output_0_nchwc", "Conv", 4), ("c2_output_0_nchwc", "Conv", 8), ("fc", "Gemm", 16)]
    plain = [("stem", "Conv", 1), ("skip", "Conv", 4), ("c1", "FusedConv", 2), ("c2", "Conv", 8), ("fc", "Gemm", 16)]
    layers = columns(imported("onnxruntime", a=on_cpu(*blocked), b=on_cpu(*plain)))
    assert layers == [(15, 15), (16, 16)]


def test_openvinos_precisions_number_and_fuse_their_rows_differently(imported):
    def report(number, *attention):
        rows = [("qkv", "FullyConnected", 1), (f"Multiply_{number}", "Subgraph", 2), ("T1", "Transpose", 4)]
        return openvino_csv([*rows, *attention, ("proj", "FullyConnected", 32)])

    f32 = report(6481, ("T2", "Subgraph", 16))
    bf16 = report(6558, ("scores", "Subgraph", 8), ("T2", "Transpose", 1))
    assert columns(imported("openvino", a=f32, b=bf16)) == [(3, 3), (4, 4), (16, 9), (32, 32)]


def test_small_or_light_rows_that_one_file_lacks_stay_in_its_column(imported):
    other = [("a + b", 1), ("c", 2), ("/x/Transpose_1", 3), ("d", 4), ("odd", 0.25), ("e", 8), ("f", 16)]
    table = imported("trtexec", gpu=GPU, old=trtexec_json(other))
    assert columns(table) == [(1, 1), (2, 5), (4, 4.25), (8.5, 8), (16, 16)]

    rows = [("CONV_2D", "[a]:0", 1, 1), ("CONV_2D", "[b]:1", 2, 1)]
    quantised = tflite_log([("QUANTIZE", "[q]:0", 4, 1), *rows, ("DEQUANTIZE", "[out]:3", 8, 1)], prefix="I tflite : ")
    assert columns(imported("tflite", big=tflite_log(rows), little=quantised)) == [(1, 5), (2, 10)]


def convolutions(names, suffix="", slow=1, **options):
    return on_cpu(*[(f"{name}{suffix}", "Conv", 1) for name in names], ("fc", "Gemm", slow), **options)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (convolutions("abc"), convolutions("axy")),
        (convolutions("abc", "_nchwc"), convolutions("abcd", "_nchwc")),
        (convolutions("abc", "_nchwc"), convolutions("abxc")),
        (convolutions("abcdefgh", slow=1000), convolutions("astuvwxy", slow=1000)),
        (convolutions("abc", size=64), convolutions("abc", size=128)),
        (convolutions("abc"), on_cpu(("r_nchwc", "Conv", 1), ("x", "Conv", 1), ("y", "Conv", 1), ("fc", "Gemm", 1))),
        (convolutions("abc", "_nchwc", size=64), convolutions("xyz", "_nchwc", size=128)),
        (on_cpu(("a", "Relu", 1)), on_cpu(("b", "Relu", 1))),
    ],
    ids=[
        "other layers",
        "deeper",
        "one more",
        "one slow layer in common",
        "wider",
        "one renamed",
        "other sizes",
        "only light work",
    ],
)
def test_two_networks_are_refused(imported, one, other):
    with pytest.raises(InputError, match="cannot be aligned"):
        imported("onnxruntime", a=one, b=other)


@pytest.mark.parametrize(
    ("form", "names", "layers"),
    [
        ("openvino", ["openvino-f32.csv", "openvino-bf16.csv"], 50),
        ("onnxruntime", ["ort-all.json", "ort-basic.json"], 30),
    ],
)
def test_real_builds_of_one_network_align(shared, form, names, layers):
    files = {device: shared / "faults/boards" / name for device, name in zip("ab", names, strict=True)}
    table = import_files(form, files, margin=1)
    assert len(table.layers) >= layers
    for totals in table.totals:
        assert sum(layer.time[totals.device] for layer in table.layers) == pytest.approx(totals.planned, rel=1e-4)


def test_the_samples_of_different_networks_are_refused(shared):
    for form in ("trtexec", "onnxruntime", "tflite", "openvino"):
        paths = [path for path in (shared / "data/profiles").glob(f"{form}*/*") if "dla" not in path.name]
        paths += (shared / "faults/boards").glob({"onnxruntime": "ort-all.*", "openvino": "*f32.*"}.get(form, "none"))
        assert len(paths) > 1
        for one, other in itertools.permutations(paths, 2):
            with pytest.raises(InputError, match="cannot be aligned"):
                import_files(form, {"a": one, "b": other})


def test_a_fused_layer_in_common_does_not_excuse_one_more_convolution(imported):
    shallow = [("c1", "Convolution", 1), ("c2", "Convolution", 1), ("add", "Add", None)]
    deep = [*shallow[:2], ("c3", "Convolution", 1), shallow[2]]
    with pytest.raises(InputError, match='only on b:\n  "c3"'):
        imported("openvino", a=openvino_csv(shallow), b=openvino_csv(deep))
