"""Profiles as each tool lays them out, from (name, mean in ms) rows."""

import json

RUNS = 200


def trtexec_json(rows):
    """The file of `trtexec --exportProfile`."""
    total = sum(time for _, time in rows) or 1
    items = [
        {"name": name, "timeMs": time * RUNS, "averageMs": time, "percentage": 100 * time / total}
        for name, time in rows
    ]
    return json.dumps([{"count": RUNS}, *items], indent=1, ensure_ascii=False)


def trtexec_log(rows, version="8.6", prefix="[01/02/2025-03:04:05] [I] "):
    """The log of `trtexec --dumpProfile`, in the layout of one version and with `prefix` on each line."""
    total = sum(time for _, time in rows)
    header = {
        "7": "   Layer   Time (ms)   Avg. Time (ms)   Time %",
        "8.4": "   Layer   Time (ms)   Avg. Time (ms)   Median Time (ms)   Time %",
        "8.6": "   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer",
    }[version]
    lines = ["Starting inference", f"=== Profile ({RUNS} iterations ) ===", header]
    for name, time in [*rows, ("Total", total)]:
        middle = f"{time:12.2f}" if version == "7" else f"{time:12.4f}{0.9 * time:12.4f}"
        figures = f"{time * RUNS:12.2f}{middle}{100 * time / total:9.1f}"
        lines.append(f"{figures}   {name}" if version == "8.6" else f"{name:>30}{figures}")
    return "".join(f"{prefix}{line}\n" for line in [*lines, ""])


def dla_build(*messages, flags="--useDLACore=0 --allowGPUFallback"):
    """The log of a build, as it stands before a profile. Each message starts with its severity, as in "[W] ..."."""
    lines = [f"&&&& RUNNING TensorRT.trtexec [TensorRT v100300] # trtexec --onnx=m.onnx {flags}", *messages]
    return "".join(f"{line}\n" for line in lines)


def tflite_log(rows, prefix="", start=False, csv=False):
    """The output of benchmark_model, from (type, name, mean of one call, calls) rows."""

    def table(rows):
        total, so_far = sum(time * calls for kind, _, time, calls in rows if kind != "DelegateOpInvoke"), 0
        lines = ["=" * 30 + " Run Order " + "=" * 30, "node type, first" if csv else "\t[node type]\t[first]"]
        for kind, name, time, calls in rows:
            share = 100 * time * calls / total
            so_far += share
            cells = [kind, *["0.000"] * start, "9.999", f"{time:.3f}", f"{share:.3f}%", f"{so_far:.3f}%", "0", calls]
            cells.append(name.replace(",", "\t") if csv else name)
            lines.append(", ".join(map(str, cells)) if csv else "".join(f"\t{cell:>9}" for cell in cells))
        return [*lines, "", f"Timings (microseconds): count=50 first=1 curr=2 min=1 max=3 avg={1000 * total:g} std=1"]

    lines = ["Profiling Info for Benchmark Initialization:", *table([("AllocateTensors", "AllocateTensors/0", 7, 1)])]
    lines += ["Operator-wise Profiling Info for Regular Benchmark Runs:", *table(rows)]
    lines += ["Subgraph (index: 1) profile:", *table([("ADD", "[in_loop]:0", 5, 9)])]
    return "".join(f"{prefix}{line}\n" for line in lines)


def onnxruntime_trace(rows, scales=(10, 1, 1), slack=0, kernels=None, size=None):
    """ONNX Runtime's JSON trace, from (name, operator, provider, ms) rows.

    Each run takes its scale times that. `kernels` maps a node to the ms of its kernel events, and `size` is that of
    every output.
    """
    events, now = [], 0
    for scale in scales:
        began = now
        for index, (name, operator, provider, time) in enumerate(rows):
            args = {"op_name": operator, "provider": f"{provider}ExecutionProvider", "node_index": str(index)}
            if size:
                args["output_type_shape"] = [{"float": [1, size]}]
            event = {"cat": "Node", "tid": 1, "ts": now, "dur": round(1000 * time * scale), "args": args}
            events += [event | {"name": f"{name}_fence_before", "dur": 0}, event | {"name": f"{name}_kernel_time"}]
            if name in (kernels or {}):
                kernel = {"cat": "Kernel", "name": "MemcpyDeviceToHost" if "Memcpy" in operator else "sgemm", "ts": now}
                parent = {"parent_name": f"{name}_kernel_time"}
                events.append(kernel | {"dur": round(1000 * kernels[name] * scale), "args": parent})
            now += event["dur"]
        now += 1000 * slack
        events.append({"cat": "Session", "tid": 1, "ts": began, "dur": now - began, "name": "model_run", "args": {}})
    return json.dumps(events)


def openvino_csv(rows, scales=(1,), python=True):
    """The report of benchmark_app, from (name, type, ms) rows, which may end with a kernel.

    A layer that did not run has None for its time.
    """
    lines, end = [], "" if python else ";"
    for scale in scales:
        lines.append(f"layerName;execStatus;layerType;execType;realTime (ms);cpuTime (ms){end}")
        for name, kind, time, *kernel in rows:
            status = "Status." * python + ("NOT_RUN" if time is None else "EXECUTED")
            lines.append(f"{name};{status};{kind};{''.join(kernel) or 'jit'};{scale * (time or 0):.3f};0.001{end}")
        lines += [f"Total;;;;{scale * sum(row[2] or 0 for row in rows):.3f};0.001{end}", ""]
    return "\n".join(lines)
