"""Deriving the most segments that a DLA (NVIDIA's Deep Learning Accelerator) can hold from its TensorRT profiles.

A segment is a run of consecutive layers on one device. TensorRT compiles it into one or more loadables (compiled
subgraphs), and a DLA core holds only a limited number of those.
"""

import itertools
from collections.abc import Iterator

from layerplan.runtime.importers.profile import DeviceProfile
from layerplan.runtime.importers.tensorrt_log import MAX_LOADABLES


def segment_caps(profiles: dict[str, list[DeviceProfile]]) -> dict[str, int]:
    """Return each DLA's cap, which is the most segments that it can hold, given the profiles of each device.

    A segment takes one loadable, unless TensorRT split it. Each split takes one more, so it lowers the cap by one.
    """
    caps = {}
    for device, device_profiles in profiles.items():
        limits = [profile.max_loadables for profile in device_profiles if profile.max_loadables is not None]
        if limits:
            caps[device] = max(0, min(limits) - sum(map(_splits, device_profiles)))
    return caps


def _splits(profile: DeviceProfile) -> int:
    """Count the places where TensorRT split a segment, which show as one DLA subgraph directly after another."""
    work = [row for row in profile.rows if not row.converts]
    return sum(first.offloaded and second.offloaded for first, second in itertools.pairwise(work))


def cap_notes(caps: dict[str, int]) -> Iterator[str]:
    """Yield a note for the user on each cap that is below `MAX_LOADABLES`."""
    for device, cap in caps.items():
        if cap < MAX_LOADABLES:
            yield (
                f"{device} holds {cap} segments and not {MAX_LOADABLES}, as its log gives a lower limit or a segment "
                f"there may take several loadables. If several tables use {device}, add up their reductions."
            )
