"""The sensors, on made-up /proc and /sys trees and on this machine."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from layerplan import InputError, Sensors

psutil = pytest.importorskip("psutil")
GB = 2**30


class Machine:
    """Four cores and 8 GB, of which 6 are free. Each reading comes a second after the last."""

    def __init__(self, root, monkeypatch):
        self.root, self.now, self.idle = root, 0.0, [0.0] * 4
        monkeypatch.setattr(psutil, "cpu_times", lambda percpu: [SimpleNamespace(idle=x) for x in self.idle])
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8 * GB, available=6 * GB))

    def write(self, folder, **files):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (self.root / folder / name.replace("__", ".")).write_text(f"{content}\n")

    def thread(self, name, core, waited):
        self.write(f"proc/{name}", schedstat=f"5 {int(waited * 1e9)} 7", stat=f"1 (a) b) R {'0 ' * 35}{core} 0 0")

    def zone(self, number, degrees, *trips):
        """Each trip is a type, a temperature, and the types of the cooling devices that are bound to it."""
        folder, bound = f"sys/class/thermal/thermal_zone{number}", 0
        self.write(folder, type="cpu-thermal", temp=degrees * 1000)
        for trip, (kind, limit, *devices) in enumerate(trips):
            self.write(folder, **{f"trip_point_{trip}_type": kind, f"trip_point_{trip}_temp": round(limit * 1000)})
            for device in devices:
                cooling = f"cooling_device{number}{bound}"
                self.write(f"sys/class/thermal/{cooling}", type=device)
                (self.root / folder / f"cdev{bound}").symlink_to(f"../{cooling}")
                self.write(folder, **{f"cdev{bound}_trip_point": trip})
                bound += 1

    def sensors(self, *arguments, **options):
        self._sensors = Sensors(*arguments, root=self.root, clock=lambda: self.now, **options)
        return self._sensors

    def read(self, idle=(1, 1, 1, 1), seconds=1.0):
        self.now += seconds
        self.idle = [before + more for before, more in zip(self.idle, idle, strict=True)]
        return self._sensors.read()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    return Machine(tmp_path, monkeypatch)


def test_compute_is_that_of_the_busiest_device(machine):
    machine.sensors([{0}, {1, 2}, set()])
    assert machine.read(idle=(0.9, 0.2, 0.6, 0)) == pytest.approx((0.4, 0.75, None))
    assert machine.read(seconds=0.001) == (None, 0.75, None)


def test_waiting_for_a_full_core_is_overdraw(machine):
    machine.thread("self/task/1", core=1, waited=50)
    machine.sensors([{0}, {1}], pids=[77, 78])
    machine.thread("self/task/1", core=1, waited=50.3)
    machine.thread("77/task/2", core=1, waited=0.1)
    machine.thread("self/task/3", core=3, waited=0.9)  # on no device
    assert machine.read(idle=(1, 0, 1, 0)).compute == pytest.approx(-0.4)
    machine.thread("self/task/1", core=1, waited=50.4)
    assert machine.read(idle=(1, 0.5, 1, 0)).compute == pytest.approx(0.5 - 0.25 * 0.1)


def test_cores_keep_their_numbers_when_some_are_off(machine):
    machine.write("sys/devices/system/cpu", online="0,3-5")
    machine.sensors([{3}])
    assert machine.read(idle=(1, 0.25, 1, 1)).compute == 0.25
    with pytest.raises(InputError, match="no core 1 online"):
        machine.sensors([{1}])


def test_a_containers_limits_count(machine):
    machine.write("proc/self", cgroup="0::/outer/inner")
    machine.write("sys/fs/cgroup/outer/inner", memory__max="max", cpu__max="max 100000")
    outer = {"memory__max": 1000, "memory__current": 950, "memory__stat": "anon 5\ninactive_file 150"}
    machine.write("sys/fs/cgroup/outer", **outer, cpu__max="50000 100000", cpu__stat="usage_usec 0")
    machine.sensors()
    machine.write("sys/fs/cgroup/outer", cpu__stat="usage_usec 500000\nthrottled_usec 100000")
    assert machine.read() == pytest.approx((-0.2, 0.2, None))


def test_memory_limits_of_the_older_control_groups(machine):
    machine.write("proc/self", cgroup="4:memory:/not/visible\n1:cpu,cpuacct:/")
    files = {"memory__limit_in_bytes": 1000, "memory__usage_in_bytes": 700, "memory__stat": "total_inactive_file 100"}
    machine.write("sys/fs/cgroup/memory", **files)
    machine.sensors()
    assert machine.read().memory == pytest.approx(0.4)


@pytest.mark.parametrize(("first", "watts"), [("VDD_IN", 5), ("VDD_GPU_SOC", 5 + 2)])
def test_an_ina3221s_rails_are_added_unless_one_feeds_the_rest(machine, first, watts):
    rails = {"in1_label": first, "in1_input": 5000, "curr1_input": 1000, "in2_input": 5000, "curr2_input": 400}
    machine.write("sys/class/hwmon/hwmon1", name="ina3221", in4_input=9, curr4_input=9999, **rails)
    machine.sensors(power_budget=10)
    assert machine.read().power == pytest.approx(1 - watts / 10)
    machine.write("sys/class/hwmon/hwmon1", curr1_input="")
    assert machine.read().power is None


@pytest.mark.parametrize(
    ("folder", "files"),
    [
        ("sys/class/hwmon/hwmon0", {"name": "ina238", "power1_input": 12_000_000}),
        ("sys/bus/i2c/drivers/ina3221x/0-0041/iio:device1", {"rail_name_0": "VDD_IN", "in_power0_input": 12_000}),
    ],
)
def test_other_power_monitors(machine, folder, files):
    machine.write(folder, **files)
    machine.sensors(power_budget=10)
    assert machine.read().power == pytest.approx(-0.2)


@pytest.mark.parametrize(("budget", "free"), [(None, 0.75), (10, 0.5)])
def test_rapl_counts_packages_and_wraps_around(machine, budget, free):
    limits = {"constraint_0_power_limit_uw": 20_000_000, "max_energy_range_uj": 100_000_000}
    machine.write("sys/class/powercap/intel-rapl:0", name="package-0", energy_uj=98_000_000, **limits)
    machine.write("sys/class/powercap/intel-rapl:0:0", name="core", energy_uj=0, **limits)
    machine.sensors(power_budget=budget)
    machine.write("sys/class/powercap/intel-rapl:0", energy_uj=3_000_000)
    assert machine.read().power == pytest.approx(free)


def test_without_a_power_sensor_the_zone_nearest_to_throttling_counts(machine):
    machine.zone(0, 70, ("critical", 100))
    machine.sensors()
    assert machine.read().power == pytest.approx(15 / 60)
    machine.zone(1, 65, ("active", 40, "pwm-fan"), ("passive", 75, "cpufreq-cpu0"))
    machine.zone(2, -256, ("passive", 90, "cpufreq-cpu0"))  # a unit that is switched off
    machine.zone(3, 50, ("passive", -274, "cpufreq-cpu0"))
    machine.sensors()
    assert machine.read().power == pytest.approx(10 / 50)


@pytest.mark.parametrize(
    "throttle", ["cpufreq-cpu0", "devfreq-17000000.gpu", "thermal-cpufreq-1", "thermal-devfreq-0", "cpu-balanced"]
)
@pytest.mark.parametrize("kind", ["passive", "active"])
def test_only_trips_that_lower_a_clock_count(machine, throttle, kind):
    trips = (kind, 99, "cpu-throttle-alert", throttle), ("critical", 104.5), ("passive", 70, "hot-surface-alert")
    machine.zone(0, 72, *trips, ("passive", 60))
    machine.zone(1, 72, ("active", 74, "pwm-fan"), ("critical", 104.5))
    machine.sensors()
    assert machine.read().power == pytest.approx(27 / 74)


@pytest.mark.parametrize(
    ("folder", "files", "limit"),
    [
        ("proc/device-tree", {"model": "Raspberry Pi 5 Model B Rev 1.0\0"}, 80),
        ("sys/firmware/devicetree/base", {"compatible": "raspberrypi,4-compute-module\0brcm,bcm2711\0"}, 80),
        ("proc", {"cpuinfo": "Revision\t: d04170\nModel\t\t: Raspberry Pi 500 Rev 1.0"}, 80),
        ("proc/device-tree", {"model": "Another board"}, 85),
    ],
)
def test_firmware_throttles_long_before_a_critical_trip(machine, folder, files, limit):
    machine.write(folder, **files)
    machine.zone(0, 86, ("critical", 110), ("active", 50, "pwm-fan"))
    machine.sensors()
    assert machine.read().power == pytest.approx((limit - 86) / (limit - 25))


@pytest.mark.parametrize(
    "folder", ["gpu.0", "platform/gpu.0", "platform/17000000.ga10b", "platform/bus@0/17000000.gpu"]
)
def test_a_jetsons_gpu_is_a_device(machine, folder):
    def load(thousandths):
        machine.write(f"sys/devices/{folder}", load=thousandths)

    load(900)
    sensors = machine.sensors()
    sensors.sample_gpus()
    load(500)
    assert machine.read().compute == pytest.approx(0.3)
    assert machine.read(idle=(0.2,) * 4).compute == pytest.approx(0.2)
    load(997)
    assert machine.read().compute == 0
    load("")
    assert machine.read().compute is None
    assert machine.read(idle=(0,) * 4).compute == 0
    machine.sensors(gpus=[])
    assert machine.read().compute == 1


class NvmlError(Exception):
    pass


def fake_nvml(monkeypatch, *gpus, **environment):
    """Each GPU is a name and a load in percent, which is None where NVML does not support it."""

    def rates(number):
        if gpus[number][1] is None:
            raise NvmlError("Not Supported")
        return SimpleNamespace(gpu=gpus[number][1])

    module = SimpleNamespace(
        NVMLError=NvmlError,
        nvmlInit=lambda: None,
        nvmlDeviceGetCount=lambda: len(gpus),
        nvmlDeviceGetHandleByIndex=lambda number: number,
        nvmlDeviceGetName=lambda number: gpus[number][0],
        nvmlDeviceGetUUID=lambda number: f"GPU-{number}abc",
        nvmlDeviceGetUtilizationRates=rates,
    )
    monkeypatch.setitem(sys.modules, "pynvml", module)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize(
    ("second", "environment", "index", "free"),
    [
        ("T4", {}, 1, 0.3),
        ("T4", {"CUDA_VISIBLE_DEVICES": "1,0"}, 1, 0.9),
        ("L4", {"CUDA_VISIBLE_DEVICES": "GPU-1a"}, 0, 0.3),
        ("L4", {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, 0, 0.9),
    ],
)
def test_nvml_is_asked_about_the_gpu_that_cuda_means(machine, monkeypatch, second, environment, index, free):
    fake_nvml(monkeypatch, ("T4", 10), (second, 70), **environment)
    machine.sensors(gpus=[index])
    assert machine.read().compute == pytest.approx(free)


@pytest.mark.parametrize(
    ("gpus", "message"),
    [([("Orin", None)], "Not Supported"), ([("T4", 0), ("L4", 0)], "CUDA_DEVICE_ORDER"), ([], "no whole GPU")],
)
def test_a_gpu_that_cannot_be_read_is_refused(machine, monkeypatch, gpus, message):
    fake_nvml(monkeypatch, *gpus)
    with pytest.raises(InputError, match=message):
        machine.sensors(gpus=[0])


def test_a_gpu_without_its_library_is_refused(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    machine.write("dev", nvidiactl="")
    with pytest.raises(InputError, match=r"pip install nvidia-ml-py.*gpus=\[\]"):
        machine.sensors()


@pytest.mark.parametrize(("budget", "message"), [(10, "no power sensor"), (0, "more than zero watts")])
def test_a_budget_that_cannot_be_kept_is_refused(machine, budget, message):
    with pytest.raises(InputError, match=message):
        machine.sensors(power_budget=budget)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.slow
def test_a_real_competitor_overdraws_our_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    command = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as competitor:
        try:
            competitor.stdout.readline()
            sensors, until = Sensors([{max(cores)}]), time.thread_time() + 0.2
            while time.thread_time() < until:
                pass
            assert sensors.read().compute < -0.1
        finally:
            competitor.kill()
            os.sched_setaffinity(0, cores)
