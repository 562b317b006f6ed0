"""Each profiler's file, with its traps."""

import contextlib
import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layerplan import InputError
from support.profiles import onnxruntime_trace, openvino_csv, tflite_log, trtexec_json, trtexec_log

ROWS = [("conv 1 + relu 2.5", 2.0), ("Total", 0.004), ("3", 1.0)]
TFLITE = [("CONV_2D", "[a, b]:0", 2, 1), ("Add (ND, F32)", "Delegate/Add (ND, F32):1", 0.5, 3)]
NODES = [("conv", "Conv", "CPU", 2), ("relu", "Relu", "CPU", 1)]
COUNTERS = [("in", "Parameter", None), ("r", "Reorder", 0.5), ("a;b", "Convolution", 2), ("act", "Relu", None)]


@pytest.mark.parametrize("prefix", ["", "[I] ", "[01/02/2025-03:04:05] [I] ", "web-1 | \x1b[0m[01/02/2025] [I] ", "> "])
@pytest.mark.parametrize("version", ["7", "8.4", "8.6"])
def test_every_layout_of_trtexec_gives_the_same_times(imported, times, version, prefix):
    # Version 7 prints the average of the second row as 0.00.
    expected = {"conv 1 + relu 2.5": {"gpu": 2.0}, "_Total": {"gpu": 0.004}, "3": {"gpu": 1.0}}
    assert times(imported("trtexec", gpu=trtexec_log(ROWS, version, prefix))) == expected
    assert times(imported("trtexec", gpu=trtexec_log(ROWS, version, prefix).replace(" ", "\u00a0"))) == expected
    assert times(imported("trtexec", gpu=trtexec_json(ROWS))) == expected


def test_a_warning_inside_the_table_is_passed_over(imported):
    lines = trtexec_log(ROWS).splitlines()
    lines.insert(4, "[01/02/2025-03:04:05] [W] [TRT] 1.00 2.00 3.00 4.00 hot")
    assert imported("trtexec", gpu="\n".join(lines)).totals[0].measured == pytest.approx(3.004)


def test_repeats_in_one_log_are_pooled_and_two_networks_are_refused(imported, times):
    twice = trtexec_log([("a", 1), ("b", 1)]) + trtexec_log([("a", 3), ("b", 1)])
    # a: the slowest, 3, is above 1.25 times the mean of 2.
    assert times(imported("trtexec", margin=1.25, gpu=twice)) == {"a": {"gpu": 3}, "b": {"gpu": 1.25}}
    with pytest.raises(InputError, match="from line 2 and from line 9 have different rows"):
        imported("trtexec", gpu=trtexec_log([("a", 1), ("b", 1)]) + trtexec_log(ROWS))


@pytest.mark.parametrize("style", [{}, {"start": True}, {"csv": True}, {"prefix": "05-31 10:31 217 I tflite  : "}])
def test_tflite_takes_the_regular_runs_and_counts_every_call(imported, times, style):
    table = imported("tflite", big=tflite_log(TFLITE, **style))
    assert times(table) == {"a b": {"big": 2}, "Delegate/Add (ND F32):1": {"big": 1.5}}
    assert table.totals[0].stated == 3.5


def test_the_inside_of_a_delegate_is_not_counted_twice(imported, times):
    rows = [("DelegateOpInvoke", "Delegate/Conv:0", 3, 1), ("TfLiteHexagonDelegate", "[a]:9", 4, 1)]
    table = imported("tflite", dsp=tflite_log([*rows, ("TfLiteXNNPackDelegate", "[b]:10", 1, 1)]))
    assert times(table) == {"a": {"dsp": 4}, "b": {"cpu": 1}}


def test_onnxruntime_drops_the_warm_up_and_respects_the_slowest_run(imported, times):
    trace = onnxruntime_trace(NODES, scales=(10, 1, 3))
    assert times(imported("onnxruntime", cpu=trace)) == {"conv": {"cpu": 6}, "relu": {"cpu": 3}}
    assert times(imported("onnxruntime", margin=2, cpu=trace)) == {"conv": {"cpu": 8}, "relu": {"cpu": 4}}
    once_in_many = onnxruntime_trace(NODES, scales=(10, 50, *[1] * 199))
    assert times(imported("onnxruntime", cpu=once_in_many))["relu"] == {"cpu": 1.245}


def test_nodes_inside_a_loop_are_not_counted_twice(imported, times):
    events = json.loads(onnxruntime_trace([("loop", "Loop", "CPU", 5)], scales=(1, 1)))
    inner = [events[1] | {"name": "add_kernel_time", "ts": start, "dur": 900} for start in (10, 1000, 5010, 6000)]
    assert times(imported("onnxruntime", cpu=json.dumps(inner + events))) == {"loop": {"cpu": 5}}


def test_a_gpus_nodes_need_their_kernels_times(imported, times):
    trace = onnxruntime_trace([("conv", "Conv", "CUDA", 0.01)], scales=(1, 1), slack=2)
    with pytest.raises(InputError, match="timed only until they are queued"):
        imported("onnxruntime", gpu=trace)
    kernel = {"cat": "Kernel", "name": "sgemm", "ts": 0, "dur": 1900, "args": {"parent_name": "conv_kernel_time"}}
    assert times(imported("onnxruntime", gpu=json.dumps([*json.loads(trace), kernel, kernel]))) == {
        "conv": {"gpu": 1.9}
    }


@pytest.mark.parametrize("python", [True, False])
def test_openvino_keeps_executed_rows_of_used_requests(imported, times, python):
    table = imported("openvino", cpu=openvino_csv([*COUNTERS, ("z", "Pool", 1)], scales=(1, 0, 1), python=python))
    assert times(table) == {"a b": {"cpu": 2.5}, "z": {"cpu": 1}}
    assert table.totals[0].stated == 3.5


def without_line(text, part):
    return "\n".join(line for line in text.splitlines() if part not in line)


@pytest.mark.parametrize(
    ("form", "text", "message"),
    [
        ("trtexec", "&&&& PASSED", "--dumpProfile"),
        ("trtexec", without_line(trtexec_log(ROWS), "100.0"), "ends before its Total"),
        ("trtexec", without_line(trtexec_log(ROWS), "relu"), "rows add up to 1.004 ms.*own total is 3.004"),
        ("trtexec", trtexec_json(ROWS)[:-9], "not whole JSON"),
        ("trtexec", trtexec_json(ROWS).replace('"averageMs": 2', '"averageMs": -2'), 'item 1, "averageMs"'),
        ("trtexec", '[{"count": 0}]', "times no layer"),
        ("trtexec", '[{"startEnqMs": 1}, {"startEnqMs": 2}]', "--exportProfile"),
        ("tflite", tflite_log(TFLITE).partition("Operator-wise")[0], "regular benchmark runs"),
        ("tflite", without_line(tflite_log(TFLITE), "Add (ND"), "stops at 57.143%"),
        ("tflite", without_line(tflite_log(TFLITE), "CONV_2D"), "rows add up"),
        ("onnxruntime", trtexec_json(ROWS), "enable_profiling"),
        ("onnxruntime", onnxruntime_trace([]), "times no node"),
        ("openvino", without_line(openvino_csv(COUNTERS), "Total"), "ends before its Total"),
        ("openvino", openvino_csv(COUNTERS).replace("cpuTime (ms)", "cpuTime (ms); %"), "sorted by time"),
        ("openvino", openvino_csv(COUNTERS).replace("2.000", "nan"), "line 4: .* not a time"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_profile_is_refused(imported, form, text, message):
    with pytest.raises(InputError, match=f"gpu.txt: .*{message}"):
        imported(form, gpu=text)


SAMPLES = [
    ("trtexec", trtexec_log([("x to nvm", 1), ("{a,b}", 1), ("PWN(c, d)", 2)], "7")),
    ("trtexec", trtexec_json([("{ForeignNode[a...b]}", 1), ("b copy", 1), ("c", 2)])),
    ("tflite", tflite_log([*TFLITE, ("TfLiteGpuDelegateV2", "[c]:3", 1, 1)])),
    ("onnxruntime", onnxruntime_trace(NODES, scales=(1, 1))),
    ("openvino", openvino_csv(COUNTERS, scales=(1, 2))),
]
PIECES = st.sampled_from(["", "\n", " ", "0", "-", "e99", "9" * 30, ",", ";", '"', "{", "]", "%", "\t", "\x1b", "nan"])


@pytest.mark.slow
def test_a_damaged_profile_gives_a_table_or_a_message(imported):
    tables = Counter()

    @settings(max_examples=300)
    @given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 12), PIECES), max_size=3))
    def check(sample, edits):
        form, text = sample
        for place, length, piece in edits:
            place %= len(text)
            text = text[:place] + piece + text[place + length :]
        with contextlib.suppress(InputError):
            table = (
                imported(form, gpu=text, big=sample[1]) if form == "trtexec" else imported(form, a=text, b=sample[1])
            )
            assert table.workload(rate=1).tasks[0].layers
            assert table.to_csv().count("\n") == len(table.layers) + 1
            tables[form] += 1

    check()
    assert tables.keys() == {form for form, _ in SAMPLES}
