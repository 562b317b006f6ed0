"""Profiling workload files: steps, real inputs, shared cores and the interpreter lock."""

import copy
import json
import shutil
import sys
import threading
import time
import types

import numpy as np
import pytest
from onnx import TensorProto, helper

import layerplan
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.runtime import devices
from layerplan.runtime.devices import parse_devices
from layerplan.runtime.pipelines.function_thread import FunctionThread
from layerplan.runtime.pipelines.functions import Function
from layerplan.runtime.profiling import board, function_times, lock_waits, measuring, pipeline_tasks, trial
from layerplan.runtime.profiling.lock_waits import LockUse
from layerplan.runtime.profiling.overhead import Overhead
from layerplan.runtime.profiling.trial import CallRun, TrialStep
from support import models
from support.pipelines import APP, PICTURES, PIPELINE, dense, in_turn, loaded, with_even_times, write_pipeline


@pytest.fixture(autouse=True)
def _no_overhead(monkeypatch):
    """Leave out the runs that measure the executor, which these tests do not look at."""
    for module in measuring, function_times:
        monkeypatch.setattr(module, "executor_overhead", lambda *_: Overhead(0.0, 0.0))


@pytest.fixture
def stated():
    return copy.deepcopy(PIPELINE)


def profile(path, output=None, **options):
    return layerplan.profile(
        path, output, **{"devices": {"a": models.two_cores()["a"]}, "blocks": 2, "runs": 1} | options
    )


def test_steps_become_layers_and_functions_occupy_the_interpreter(pipeline_folder):
    workload = layerplan.load(pipeline_folder / "robot.json")
    assert workload.occupied() == {
        "a": ["a"],
        "b": ["b"],
        "both": ["a", "b"],
        "python": ["python"],
        "a+python": ["a", "python"],
        "b+python": ["b", "python"],
    }
    for_functions = {"a+python", "b+python"}
    assert [(layer.name, layer.step, set(layer.time)) for layer in workload.tasks[0].layers] == [
        ("prepare", 0, for_functions),
        ("net-00", 1, {"a", "b", "both"}),
        ("net-01", 1, {"a", "b", "both"}),
        ("best", 2, for_functions),
    ]
    assert (workload.tasks[0].inputs, workload.tasks[0].steps[0].call) == ("frames", "app.py:prepare")


def test_profiling_again_keeps_every_edit_and_follows_the_files(tmp_path, stated):
    stated |= {"unit": "us", "idle_power": 2, "capacity": {"memory": 9}, "origin": {"author": "me"}}
    stated["devices"] = [{"name": "a", "power": 1.5}, "dsp"]
    stated["tasks"][0] |= {"weight": 3, "uses": {"memory": 4}}
    stated["tasks"].append({"name": "radio", "period": 40_000, "layers": [{"name": "fft", "time": {"dsp": 700}}]})
    source = write_pipeline(tmp_path, stated)
    with pytest.raises(layerplan.InputError, match="is an input, and would be overwritten"):
        profile(source, source)
    output = tmp_path / "out/robot.yaml"
    first = profile(source, output, devices=models.two_cores(), deadlines={"planner": 25})
    assert first.device_power() == {"a": 1.5, "a+python": 1.5}
    assert profile(output, output, devices=None).machine.devices == first.machine.devices
    again = profile(output, output)
    assert again.device_names() == ["a", "dsp", "python", "a+python"]
    detector, planner, _, radio = again.tasks
    assert (again.idle_power, again.capacity, again.origin["author"], again.chains) == (
        2,
        {"memory": 9},
        "me",
        first.chains,
    )
    assert (detector.weight, detector.uses, planner.deadline) == (3, {"memory": 4}, 25_000)
    assert (detector.inputs, detector.steps[0].call, detector.steps[1].model) == (
        "../frames",
        "../app.py:prepare",
        "../net.onnx",
    )
    assert radio.layers[0].time == {"dsp": 700}
    assert all(layer.time["a+python"] >= 1 and layer.time["a+python"] % 1 == 0 for layer in planner.layers)  # whole us


def test_a_workload_of_plain_models_is_profiled_again_with_its_shapes(tmp_path):
    profile(f"{models.transformer(tmp_path / 'text.onnx')}@5", tmp_path / "w.yaml", shapes={"batch": 2, "length": 6})
    (task,) = profile(tmp_path / "w.yaml", tmp_path / "w.yaml", blocks=3).tasks
    assert (task.model, task.rate, task.profile.shapes["mask"], len(task.layers)) == ("text.onnx", 5, [2, 6], 3)


def test_producers_run_first_and_models_get_their_real_inputs(tmp_path, monkeypatch):
    app = """
def crop(job, values):
    return {"x": next(iter(job.reads["net"].values()))[:2]}

def square(job, values):
    return {"x": next(iter(values.values())).repeat(2, axis=0)}
"""
    steps = [{"call": "app.py:crop"}, {"model": "free.onnx"}, {"model": "free.onnx"}, {"call": "app.py:square"}]
    tasks = [
        {"name": "reader", "rate": 25, "reads": "net", "steps": [*steps, {"model": "picky.onnx"}]},
        {"name": "net", "rate": 25, "model": "net.onnx", "inputs": "x"},
    ]
    source = write_pipeline(tmp_path, {"tasks": tasks}, app)
    dense(tmp_path / "free.onnx", rows="rows")
    models.picky(tmp_path / "picky.onnx")
    models.samples(tmp_path / "x", *(picture[:4, :8] for picture in PICTURES))
    real = pipeline_tasks.PipelineTasks.find_networks
    networks = []
    monkeypatch.setattr(
        pipeline_tasks.PipelineTasks, "find_networks", lambda self: networks.extend(real(self)) or networks
    )
    workload = profile(source, tmp_path / "w.json", blocks=1)
    assert [layer.name for layer in workload.tasks[0].layers] == [
        "crop",
        "free#1-00",
        "free#2-00",
        "square",
        "picky-00",
    ]
    assert workload.tasks[0].steps[1].profile.shapes == {"x": [2, 8]}

    expected = PICTURES[0][:4, :8]
    for file, rows in ("net", 2), ("free", 2), ("free", 2):
        (expected,) = models.uncut(tmp_path / f"{file}.onnx", {"x": expected}).values()
        expected = expected[:rows]
    given = {"x": expected.repeat(2, axis=0)}
    samples = list(networks[2].samples.values())
    assert len(samples) == 3
    np.testing.assert_allclose(samples[0]["x"], given["x"], rtol=1e-5)

    document = with_even_times(workload)
    document["tasks"].reverse()
    workload = loaded(document, tmp_path)
    outputs = []
    layerplan.run(workload, in_turn(workload), 0.01, outputs={"reader": lambda job, values: outputs.append(values)})
    models.assert_same(outputs[0], models.uncut(tmp_path / "picky.onnx", given))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return layerplan.SKIP", 'task "detector": no sample reaches net.onnx'),
        ("return values['image']", r"app.py:prepare, on .*0.npy: raised KeyError: 'image' \(at .*app.py, line \d+\)"),
        ("return [1]", "app.py:prepare, on .*: returned a value of type list; return a dict"),
        ("return {'y': 1}", 'app.py:prepare, on .*: returned what net.onnx cannot take: unknown input "y"'),
        ("return {'x': values['input']}", "app.py:prepare, on .*0.npy: .* was profiled as 4x8, but is 5x9"),
        ("return {'x': np.ones((4 + job.number, 8))}", "app.py:prepare, on .*1.npy: .* but is 5x8"),
        ("pass\ndef prepare(values): pass", r"define it as `def prepare\(job, values\)`"),
        ("pass\nimport absent", "app.py: cannot be imported: ModuleNotFoundError"),
    ],
)
def test_a_faulty_function_is_named_and_nothing_is_written(tmp_path, body, message):
    app = f"{APP}\ndef prepare(job, values):\n    job.scratch['brightness'] = 1\n    {body}\n"
    source = write_pipeline(tmp_path, app=app)
    with pytest.raises(layerplan.InputError, match=message):
        profile(source, tmp_path / "robot.yaml")
    assert not (tmp_path / "robot.yaml").exists()


def test_a_function_that_hangs_is_named(tmp_path, monkeypatch):
    over = threading.Event()
    monkeypatch.setitem(sys.modules, "the_test", types.SimpleNamespace(over=over))
    monkeypatch.setattr(trial, "HANG_SECONDS", 0.05)
    tasks = [{"name": "t", "rate": 1, "steps": [{"call": "app.py:wait"}]}]
    source = write_pipeline(tmp_path, {"tasks": tasks}, "import the_test\nwait = lambda *_: the_test.over.wait()")
    try:
        with pytest.raises(layerplan.InputError, match=r'task "t", app.py:wait: did not return within 0.05 s'):
            profile(source)
    finally:
        over.set()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda task: task.update(steps=[{"call": "app:prepare"}]), "write it as in app.py:resize"),
        (lambda task: task.update(steps=[{"call": "app.py:best", "model": "net.onnx"}]), "exactly one of `call` and"),
        (lambda task: task.update(steps=[{"cal": "app.py:best"}]), 'did you mean "call"'),
        (lambda task: task.update(steps=[]), "`steps` is empty"),
        (lambda task: task.update(model="net.onnx"), "give `steps` or `model`, not both"),
        (lambda task: task.update(inputs="gone"), "gone: is not a folder"),
        (lambda task: task.pop("rate"), "give exactly one of `rate`"),
        (lambda task: (task.pop("inputs"), task["steps"].pop(0)), '"detector" has no inputs, but the functions of'),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, stated, change, message):
    change(stated["tasks"][0])
    with pytest.raises(layerplan.InputError, match=message):
        profile(write_pipeline(tmp_path, stated))


def test_a_pipeline_is_given_alone_and_must_be_profiled_before_it_is_loaded(tmp_path):
    source = write_pipeline(tmp_path)
    with pytest.raises(layerplan.InputError, match="give it alone"):
        profile([source, tmp_path / "net.onnx"])
    with pytest.raises(layerplan.InputError, match=r'"detector": has `steps` but no times yet.*layerplan profile'):
        layerplan.load(source)
    with pytest.raises(layerplan.InputError, match='"python" is needed for the interpreter lock'):
        profile(source, devices={"python": "cpu"})


def test_the_schema_knows_a_pipeline_before_and_after_it_is_profiled(pipeline_folder):
    jsonschema = pytest.importorskip("jsonschema")
    validator = jsonschema.Draft202012Validator(layerplan.schema("workload"))
    validator.validate(PIPELINE)
    validator.validate(json.loads((pipeline_folder / "robot.json").read_text()))
    for step in {"call": "app"}, {"call": "app.py:f", "model": "net.onnx"}, {}:
        assert not validator.is_valid({"tasks": [{"name": "t", "rate": 1, "steps": [step]}]})
    assert not validator.is_valid({"tasks": [{"name": "t", "rate": 1, "layers": "t.csv"}]})


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(devices, "usable_cores", lambda: [0, 1, 2, 3])
    monkeypatch.setattr(board, "require_working", lambda hardware: hardware)


@pytest.mark.parametrize(
    ("given", "occupies", "hosts"),
    [
        ({"all": "0-3", "a": "0", "big": "2-3", "c": "2"}, {"all": ["a", "c", "core3"], "big": ["c", "core3"]}, "a c"),
        ({"x": "0-1", "y": "1-2"}, {"x": ["core1"], "y": ["core1"]}, "x y"),
        ({"big": "0-1", "little": "2-3", "all": "0-3"}, {"all": ["big", "little"]}, "big little"),
    ],
)
@pytest.mark.usefixtures("four_cores")
def test_devices_conflict_exactly_where_they_share_a_core(given, occupies, hosts):
    made = board.make_board({name: f"cpu:{cores}" for name, cores in given.items()}, has_functions=True)
    assert {each.name: list(each.occupies) for each in made.hardware if each.occupies} == occupies
    assert [host.name for host in made.hosts] == hosts.split()
    for one in made.hardware:
        assert all(one.conflicts_with(other) == bool({*one.cores} & {*other.cores}) for other in made.hardware)
    recorded = Hardware(devices=made.entries, machine={"devices": made.spellings})
    again = board.make_board({}, recorded, has_functions=True)
    assert Hardware(devices=again.entries).occupied() == recorded.occupied()


@pytest.mark.usefixtures("four_cores")
def test_a_pools_cores_are_shared_out():
    made = board.make_board({"cpu": "cpu:0-1", "both": "cpu:0-1"}, Hardware(devices=[{"name": "cpu", "count": 2}]))
    assert made.spellings == {"cpu0": "cpu:0", "cpu1": "cpu:1", "both": "cpu:0,1"}
    assert Hardware(devices=made.entries).occupied()["both"] == ["cpu0", "cpu1"]


@pytest.mark.usefixtures("four_cores")
def test_devices_that_share_cores_are_timed_in_turns_beside_the_others(monkeypatch):
    spellings = {"a": "cpu:0", "b": "cpu:1", "both": "cpu:0-1", "c": "cpu:2"}
    turns = []
    monkeypatch.setattr(measuring, "time_under_load", lambda own, *_: turns.append({x.name for x in own}) or own)
    measuring._time_in_turns(dict.fromkeys(parse_devices(spellings, {"both": ["a", "b"]})), (1, 1), print)
    assert turns == [{"a", "b", "c"}, {"both", "c"}]


def test_a_rare_slow_sample_sets_a_functions_time():
    step = TrialStep()
    runs = [CallRun(step, sample, 0, 1) for sample in range(200)] * 2
    assert function_times.function_time([*runs, CallRun(step, 7, 0, 9)], 0.99) == 1  # noise
    assert function_times.function_time([*runs, CallRun(step, 200, 0, 9), CallRun(step, 200, 0, 8)], 0.99) == 8


def test_waits_for_the_interpreter_lock_by_hand():
    call = CallRun(TrialStep(), 0, 10, 20)
    assert lock_waits._longest_share(call, [(0, 9), (9, 11), (12, 16), (17, 40)]) == 0.4
    uses = [LockUse("own", "f", 10, 5, 5), LockUse("fast", "g", 10, 2, 0.25), LockUse("slow", "h", 100, 1, 0.5)]
    assert lock_waits.allowance("own", 30, 4, uses) == 4 * 0.5
    assert lock_waits.allowance("own", 30, 40, uses) == 3 * 2 + 1  # all that the others run in its period
    assert lock_waits.allowance("own", 30, 4, uses[:1]) == 0


@pytest.mark.parametrize("late_by", [0, 0.2])
def test_blocks_allow_for_another_tasks_function_that_keeps_the_lock(tmp_path, stated, monkeypatch, late_by):
    monkeypatch.setattr(lock_waits, "pin", lambda cores: time.sleep(late_by))  # the measuring thread's first step
    # A call through PyDLL keeps the lock, so the wait is at least this long however busy the machine is.
    app = f"{APP}\nimport ctypes\ndef count(job, values):\n    ctypes.PyDLL(None).usleep(30_000)\n    return {{}}\n"
    monkeypatch.setattr(measuring, "block_times", lambda runs, _: np.full(runs.shape[1], 0.001))
    board = models.two_cores()
    board["both"] = f"{board['a']},{board['b'].removeprefix('cpu:')}"
    workload = profile(write_pipeline(tmp_path, stated, app), devices=board, margin=1)
    blocks = workload.tasks[0].layers[1:3]
    assert sum(block.time["a"] for block in blocks) >= 2 + 30
    assert sum(block.time["both"] for block in blocks) == 2  # no function can run beside it
    assert any(note.startswith("app.py:count keeps Python's interpreter lock") for note in workload.origin["notes"])


def test_calls_that_count_as_one_sample_had_one_sample_though_tasks_have_different_numbers():
    given = []

    def record(job, values):
        given.append(values["n"])
        return {}

    thread = FunctionThread("few")
    step = TrialStep(Function("app.py:record", record, "", thread))
    few = trial.TrialTask("few", [step], [(None, {"n": n}) for n in range(2)], 0.1)
    many = trial.TrialTask("many", [TrialStep()], [(None, {})] * 3, 0.1)
    rounds = trial.Trial([few, many])
    device = devices.parse_device("a", "cpu")
    numbers = [call.sample for _ in range(6) for call in rounds.run_round(device)]
    thread.close()
    assert list(zip(numbers, given, strict=True)) == [(0, 0), (1, 1), (2, 0)] * 2


def test_a_later_model_that_fails_on_made_up_inputs_is_given_a_real_one(tmp_path):
    app = "import numpy as np\ndef make(job, values): return {'x': np.ones(6, 'f'), 'shape': np.array([2, 3])}"
    task = {"name": "t", "rate": 25, "steps": [{"call": "app.py:make"}, {"model": "reshape.onnx"}]}
    source = write_pipeline(tmp_path, {"tasks": [task]}, app)
    inputs = [
        helper.make_tensor_value_info("x", TensorProto.FLOAT, [6]),
        helper.make_tensor_value_info("shape", TensorProto.INT64, [2]),
    ]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["rows", "columns"])
    graph = helper.make_graph([helper.make_node("Reshape", ["x", "shape"], ["y"])], "reshape", inputs, [output])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
    (tmp_path / "reshape.onnx").write_bytes(model.SerializeToString())
    saved = tmp_path / "w.json"
    workload = loaded(with_even_times(profile(source, saved, blocks=1)), tmp_path)
    shapes = []
    layerplan.run(
        workload, in_turn(workload), 0.01, outputs={"t": lambda job, values: shapes.append(values["y"].shape)}
    )
    assert shapes == [(2, 3)]

    shutil.rmtree(tmp_path / "w-inputs")
    with pytest.raises(layerplan.InputError, match=r"made-up inputs; put back the folder"):
        layerplan.Executor(workload, policy="priority")
