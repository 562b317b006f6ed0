"""Time counts only for the hardware that did the work, and work is never counted as a transfer."""

import json

import pytest

from layerplan import InputError
from layerplan.runtime.importers.formats import import_files
from support.profiles import dla_build, onnxruntime_trace, openvino_csv, tflite_log, trtexec_json, trtexec_log

FIRST, SECOND = "{ForeignNode[/a/Conv.../a/Add_1]}", "{ForeignNode[/b/MatMul + (Unnamed Layer* 7) [Shuffle].../a/Add]}"
SUBGRAPHS = [(FIRST, 1), (SECOND, 2)]
ANY_WARNING = "[W] [TRT] Calibrator is not being used."
UNSUPPORTED = "[W] [TRT] Layer '{}' ({}): Unsupported on DLA. Switching this layer's device type to GPU."


def devices_of(table):
    return [device for layer in table.layers for device in layer.time]


@pytest.mark.parametrize(
    "messages",
    [
        [UNSUPPORTED.format("/a/Add", "ELEMENTWISE")],
        [UNSUPPORTED.format("(Unnamed Layer* 7) [Shuffle]", "SHUFFLE")],
        ["[W] [TRT] Default DLA is enabled but layer /b/MatMul is not supported on DLA, falling back to GPU."],
        ["[W] [TRT] DLA only supports FP16 and Int8 precision type. Switching /a/Add device type to GPU."],
        ["[W] [TRT] DLA supports only 16 subgraphs per DLA core. Switching to GPU for layer /a/Add"],
        [f"[W] [TRT] {SECOND} cannot be compiled by DLA, falling back to GPU."],
        [f"[V] [TRT] [DlaLayer] {FIRST}"],
        ["[V] [TRT] [DlaLayer] CONVOLUTION: /a/Conv", "[V] [TRT] [DlaLayer] ELEMENTWISE: /a/Add_1"],
        [
            "[I] [TRT] ------ Layers running on DLA: ",
            f"[I] [TRT] {FIRST}, ",
            "[I] [TRT] ------ Layers running on GPU: ",
        ],
    ],
    ids=lambda messages: messages[0][10:50],
)
def test_each_way_that_a_log_shows_fallback(imported, tmp_path, messages):
    assert devices_of(imported("trtexec", dla=dla_build(*messages) + trtexec_log(SUBGRAPHS))) == ["dla", "gpu"]
    (tmp_path / "dla.log").write_text(dla_build(*messages))
    assert devices_of(imported("trtexec", dla=trtexec_json(SUBGRAPHS))) == ["dla", "gpu"]


@pytest.mark.parametrize(
    ("build", "device"),
    [
        (dla_build(ANY_WARNING), "dla"),
        (dla_build(flags="--useDLACore=0"), "dla"),
        (dla_build(UNSUPPORTED.format("/a/Constant", "CONSTANT")), "dla"),
        (dla_build(ANY_WARNING) + dla_build(flags="--loadEngine=m.plan --useDLACore=0"), "dla"),
        (dla_build("[W] [TRT] setDefaultDeviceType was called but no layer in the network can run on DLA."), "gpu"),
    ],
    ids=["no fallback warning", "fallback forbidden", "a folded constant", "built and then loaded", "all fell back"],
)
def test_a_whole_log_shows_where_a_subgraph_ran(imported, build, device):
    assert devices_of(imported("trtexec", dla=build + trtexec_log([(FIRST, 1)]))) == [device]


@pytest.mark.parametrize(
    "text",
    [
        trtexec_json(SUBGRAPHS),
        trtexec_log(SUBGRAPHS),
        dla_build("[I] Starting") + trtexec_log(SUBGRAPHS),
        dla_build(ANY_WARNING, flags="--loadEngine=m.plan --useDLACore=0") + trtexec_log(SUBGRAPHS),
        dla_build(ANY_WARNING, flags="--fp16") + trtexec_log(SUBGRAPHS),
        dla_build(UNSUPPORTED.format("/middle", "MATRIX_MULTIPLY")) + trtexec_log(SUBGRAPHS),
    ],
    ids=["no log", "an excerpt", "no standard error", "no build", "no DLA asked for", "fallback that no row shows"],
)
def test_a_subgraph_that_may_have_fallen_back_is_refused_unless_assumed(imported, text):
    with pytest.raises(InputError, match=r"no log shows .*--verbose"):
        imported("trtexec", dla0=text)
    table = imported("trtexec", assume_dla=True, dla0=text)
    assert devices_of(table) == ["dla0", "dla0"]
    assert "It is assumed" in table.notes[0]


def test_an_assumption_does_not_overrule_the_log(imported):
    text = dla_build(UNSUPPORTED.format("/a/Add", "ELEMENTWISE")) + trtexec_log(SUBGRAPHS)
    assert devices_of(imported("trtexec", assume_dla=True, dla=text)) == ["dla", "gpu"]


@pytest.mark.parametrize(
    ("message", "rows", "cap"),
    [
        (ANY_WARNING, [(FIRST, 1), ("top", 1), (SECOND, 1)], 16),
        (ANY_WARNING, SUBGRAPHS, 15),
        ("[W] DLA supports only 8 subgraphs per DLA core. Switching to GPU for layer top", [(FIRST, 1), ("top", 1)], 8),
    ],
    ids=["usual", "a segment of two loadables", "an older version"],
)
def test_a_dla_of_any_name_gets_its_cap(imported, message, rows, cap):
    table = imported("trtexec", core=dla_build(message) + trtexec_log(rows))
    assert [(x.name, x.max_segments) for x in table.workload(rate=1).segmented_devices()] == [("core", cap)]


CUDA = [("c1", "Conv", "CUDA", 0.04), ("view", "Reshape", "CUDA", 0), ("c2", "Conv", "CUDA", 0.04)]
CUDA += [("Memcpy", "MemcpyToHost", "CUDA", 18.17), ("nms", "NonMaxSuppression", "CPU", 0.5)]
TENSORRT = [("TRTKernel_graph_0", "TRTKernel_graph_0", "Tensorrt", 0.1), *CUDA[-2:]]


@pytest.mark.parametrize("kernels", [{}, {"Memcpy": 0.25}, {"c1": 8}], ids=["none", "only copies", "some lost"])
def test_a_cuda_trace_without_kernel_events_is_refused(imported, kernels):
    with pytest.raises(InputError, match=r'no kernel events for .*"c2"'):
        imported("onnxruntime", gpu=onnxruntime_trace(CUDA, kernels=kernels))


def test_a_copys_wait_for_the_kernels_is_no_transfer(imported):
    table = imported("onnxruntime", gpu=onnxruntime_trace(CUDA, kernels={"c1": 8, "c2": 10, "Memcpy": 0.2}))
    assert [layer.time for layer in table.layers] == [{"gpu": 8}, {"gpu": 0}, {"gpu": 10}, {"cpu": 0.5}]
    assert table.layers[-1].transfer == {"cpu": 0.25}


def test_kernels_of_no_node_are_not_dropped(imported):
    events = json.loads(onnxruntime_trace(CUDA, kernels={"c1": 8, "c2": 6}))
    events.append({"cat": "Kernel", "name": "sgemm", "ts": events[-1]["ts"], "dur": 4000})
    with pytest.raises(InputError, match="names no node"):
        imported("onnxruntime", gpu=json.dumps(events))


CONV = [("CONV_2D", "[a]:0", 1, 1)]
NNAPI = tflite_log([("TfLiteNnapiDelegate", "[a]:1", 1, 1)])
NOT_APPLIED = "Though GPU delegate is explicitly applied, the model graph will not be executed by the delegate.\n"


@pytest.mark.parametrize(
    ("form", "device", "text", "message"),
    [
        ("onnxruntime", "gpu", onnxruntime_trace(TENSORRT), "holds the wait"),
        ("onnxruntime", "dla0", onnxruntime_trace(TENSORRT[:1]), "profile a DLA with trtexec"),
        ("onnxruntime", "cpu", onnxruntime_trace(TENSORRT[:1]), "made on a GPU"),
        ("onnxruntime", "gpu", onnxruntime_trace([("a", "Conv", "CPU", 1)]), "every row ran on the CPU"),
        ("tflite", "edgetpu", tflite_log([("TfLiteXNNPackDelegate", "[a]:1", 1, 1)]), "every row ran on the CPU"),
        ("tflite", "nnapi", tflite_log(CONV), "every row ran on the CPU"),
        ("tflite", "fast", NOT_APPLIED + tflite_log(CONV), "took no operator"),
        ("tflite", "fast", "Use NNAPI: [1]\n" + tflite_log(CONV), "took no operator"),
        ("tflite", "npu", "NNAPI accelerators available: [nnapi-reference]\n" + NNAPI, "which is the CPU"),
        ("tflite", "npu", tflite_log([("TfLiteGpuDelegateV2", "[a]:1", 1, 1)]), "made on a GPU"),
        ("openvino", "gpu", openvino_csv([("a", "Convolution", 1, "jit_avx2_f32")]), "every row ran on the CPU"),
        ("openvino", "cpu", openvino_csv([("a", "Convolution", 1, "DPU")]), "made on a DLA or an NPU"),
        ("trtexec", "gpu", dla_build(ANY_WARNING) + trtexec_log(SUBGRAPHS), "made on a DLA"),
        ("trtexec", "npu", trtexec_json(SUBGRAPHS), "no log shows"),
    ],
    ids=lambda value: value[:12],
)
def test_a_profile_of_other_hardware_is_refused(imported, form, device, text, message):
    with pytest.raises(InputError, match=message):
        imported(form, **{device: text})


def test_an_accelerator_beside_nnapis_reference_driver_is_accepted(imported):
    text = "NNAPI accelerators available: [google-edgetpu,nnapi-reference]\n" + NNAPI
    assert devices_of(imported("tflite", npu=text)) == ["npu"]


def test_what_openvinos_hetero_left_to_the_cpu_is_the_cpus(imported, times):
    rows = [("subgraph0: a", "Convolution", 1, "convolution_gpu_bfyx_f16__f16"), ("subgraph1: b", "TopK", 2, "ref_f32")]
    cpu = openvino_csv([("a", "Convolution", 8, "brgconv_avx512_f32"), ("b", "TopK", 1, "ref_f32")])
    table = imported("openvino", gpu=openvino_csv(rows), cpu=cpu)
    assert list(times(table).values()) == [{"gpu": 1, "cpu": 8}, {"cpu": 2}]


def test_the_sample_fallback_and_cuda_trace(shared):
    assert devices_of(import_files("trtexec", shared / "faults/boards/dla-fallback")) == ["gpu"]
    with pytest.raises(InputError, match="no kernel events"):
        import_files("onnxruntime", {"gpu": shared / "faults/boards/cuda-trace.json"})
