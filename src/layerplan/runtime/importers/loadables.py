"""The cap on a DLA's segments, from the number of loadables (compiled subgraphs) that one core holds."""

import itertools
from collections.abc import Iterator

from layerplan.runtime.importers.profile import DeviceProfile
from layerplan.runtime.importers.tensorrt_log import MAX_LOADABLES


def segment_caps(profiles: dict[str, list[DeviceProfile]]) -> dict[str, int]:
    """How many segments each DLA among these devices can hold.

    A segment is one loadable, unless TensorRT split it. Each split uses up a loadable that no segment counts.
    """
    caps = {}
    for device, own in profiles.items():
        limits = [profile.max_loadables for profile in own if profile.max_loadables is not None]
        if limits:
            caps[device] = max(0, min(limits) - sum(map(_splits, own)))
    return caps


def _splits(profile: DeviceProfile) -> int:
    """How often one accelerator subgraph directly follows another, where TensorRT cut a segment in two."""
    work = [row for row in profile.rows if not row.converts]
    return sum(first.offloaded and second.offloaded for first, second in itertools.pairwise(work))


def cap_notes(caps: dict[str, int]) -> Iterator[str]:
    """The notes that explain each cap below the usual one."""
    for device, cap in caps.items():
        if cap < MAX_LOADABLES:
            yield (
                f"{device} holds {cap} segments and not {MAX_LOADABLES}, as its log gives a lower limit or TensorRT "
                f"split a segment into several loadables. If several tables use {device}, add up their reductions."
            )
