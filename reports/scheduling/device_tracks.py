"""The timeline's rows for the devices. A pool's members get thinner rows, which are shaded.

A pool is several equal devices under one name. A device occupies another if it keeps that hardware busy while it runs,
as a device for all cores does with each single core.
"""

from collections import defaultdict

from layerplan.instances.scheduling.checker.jobs import Jobs
from layerplan.instances.scheduling.hardware import Hardware
from layerplan.reports.figures.timeline import Slice, Track

SMALL_POOL = 8
"""The largest pool in which every member gets a row. In a larger pool, some members share a row."""
HEADING = "Devices"
DEVICE_HEIGHT = 28
MEMBER_HEIGHT = 20


def device_tracks(hardware: Hardware, jobs: Jobs, *, repeating: bool) -> list[Track]:
    """A track for each device in file order, with the layers that it runs and those that occupy it."""
    occupied = hardware.occupied()
    running = {run.device for own in jobs.values() for job in own for run in job.runs}
    tracks = _empty_tracks(hardware, running.union(*(occupied[device] for device in running)))
    # `occupied` has a key for every device, so this leaves out the shared rows of idle members.
    by_name = {track.name: track for track in reversed(tracks) if track.name in occupied}
    for series, own in enumerate(jobs.values()):
        repeats = float(own[0].repeats) if repeating else None
        by_device = defaultdict(list)
        for job in own:
            for run in job.runs:
                by_device[run.device].append(Slice(run.start, run.time, run.layer))
        for device, slices in by_device.items():
            by_name[device].add("run", series, f"on {device}", slices, repeats=repeats)
            for other in occupied[device]:
                if other != device:
                    about = f"on {device}, which occupies {other}"
                    by_name[other].add("occupied", series, about, slices, repeats=repeats)
    return tracks


def _empty_tracks(hardware: Hardware, busy: set[str]) -> list[Track]:
    """The devices' tracks. In a large pool, the members that are not `busy` share a single one."""
    pools = hardware.pools()
    tracks = []
    for name in (device.name for device in hardware.listed_devices()):
        if name not in pools:
            tracks.append(Track(name, HEADING, DEVICE_HEIGHT))
            continue
        members = pools[name]
        names = [member for member in members if len(members) <= SMALL_POOL or member in busy]
        if len(names) < len(members):
            names.append(f"{len(members) - len(names)} idle")
        tracks += [Track(each, HEADING, MEMBER_HEIGHT, is_shaded=True) for each in names]
    return tracks
