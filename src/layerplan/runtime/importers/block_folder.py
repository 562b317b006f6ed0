"""A folder of a model's blocks, as `layerplan split` writes it, and the script that times them on a board.

A block is a run of consecutive operators between two cuts of a model, and becomes one layer of a workload.
"""

import shlex
from pathlib import Path

from pydantic import Field, model_validator
from typing_extensions import Self

from layerplan.core.errors import InputError, quoted, unknown
from layerplan.core.fields import Data, Name, Version, require_distinct
from layerplan.core.files.documents import naming, read_document
from layerplan.core.validation import validated
from layerplan.instances.scheduling.provenance import Profile

INDEX = "blocks.json"
"""The file in the folder that lists its blocks."""
PROFILES = "profiles"
"""The subfolder in which the script leaves DEVICE/BLOCK.json, and beside them a copy of the index that it timed."""

# `timing_script` fills in @PROFILES@, @INDEX@ and @BLOCKS@. A DLA is the Deep Learning Accelerator of a Jetson board.
_SCRIPT = """\
#!/bin/sh
# Times each block with trtexec, for `layerplan import trtexec THIS_FOLDER`.
#
#   sh time.sh [gpu] [dla0] [dla1] [trtexec flags, such as --fp16 or --int8]
#
# With no device named, it tries all three. Set TRTEXEC if trtexec is neither on the PATH nor where JetPack puts it.
set -u
here=$(dirname -- "$0")
trtexec=${TRTEXEC:-$(command -v trtexec || echo /usr/src/tensorrt/bin/trtexec)}
command -v "$trtexec" >/dev/null || { echo "trtexec is not at $trtexec; set TRTEXEC to its path" >&2; exit 2; }

devices=
while [ $# -gt 0 ]; do
    case $1 in
        gpu | dla[0-9]) devices="$devices $1"; shift ;;
        -*) break ;;
        *) echo "unknown device $1; use gpu, dla0 or dla1" >&2; exit 2 ;;
    esac
done

# TensorRT 11 always profiles in a separate run, and takes each layer's precision from the model.
# The banner has v110000 for 11.0.0, v100300 for 10.3.0 and v8601 for 8.6.1.
separate_run=--separateProfileRun
if "$trtexec" --help 2>&1 | grep -Eq 'TensorRT v(1[1-9]|[2-9][0-9])[0-9]{4}'; then
    separate_run=
    for flag; do
        case $flag in
            --fp16 | --bf16) tool="modelopt.onnx.autocast --low_precision_type ${flag#--}" ;;
            --int8 | --fp8 | --int4) tool="modelopt.onnx.quantization --quantize_mode ${flag#--}" ;;
            --best | --calib=*) tool=modelopt.onnx.quantization ;;
            *) continue ;;
        esac
        echo "TensorRT 11 and later have no $flag: they run a model in the precision of its file." >&2
        echo "Convert the model, split the new file, and run its time.sh without $flag:" >&2
        echo "  python -m $tool --onnx_path MODEL.onnx --output_path NEW.onnx" >&2
        exit 2
    done
fi

# time_block NAME FILE FLAGS...
time_block() {
    [ -z "$absent" ] || return 0
    name=$1 file=$2
    shift 2
    # A DLA needs the fallback even to convert a block's inputs. The verbose log lists what fell back.
    case $device in dla*) set -- --verbose "--useDLACore=${device#dla}" --allowGPUFallback "$@" ;; esac
    printf '%s on %s: ' "$name" "$device"
    if "$trtexec" "--onnx=$here/$file" "--exportProfile=$out/$name.json" $separate_run "$@" \\
        >"$out/$name.log" 2>&1 && [ -s "$out/$name.json" ]; then
        echo timed
        return 0
    fi
    rm -f -- "$out/$name.json"
    if grep -q 'DLA.*not available' -- "$out/$name.log"; then
        echo "this board has no $device"
        absent=yes
    else
        printf 'failed; see %s\\n' "$out/$name.log"
        status=1
    fi
}

status=0
for device in ${devices:-gpu dla0 dla1}; do
    out=$here/@PROFILES@/$device absent=
    mkdir -p -- "$out" && rm -f -- "$out"/*.json && cp -- "$here/@INDEX@" "$out/" || exit 2
@BLOCKS@
done
exit $status
"""


class BlockFile(Data):
    """One block of a model, as an ONNX file."""

    name: Name
    file: str
    """The path of the ONNX file, relative to the folder."""
    inputs: list[str] = Field(default_factory=list)
    outputs: list[str] = Field(default_factory=list)
    after: list[Name] = Field(default_factory=list)
    """The earlier blocks that it reads from."""
    shapes: dict[str, list[int]] = Field(default_factory=dict)
    """The shape of each input."""


class BlockFolder(Data):
    """What a folder's blocks.json holds."""

    version: Version = 1
    model: str
    """The name of the file that was split."""
    source: str | None = None
    """The path of that file, relative to the folder. A schedule's segments are cut from it."""
    profile: Profile | None = None
    """That file's hash, and the shapes that its free inputs were given."""
    blocks: list[BlockFile] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        require_distinct((block.name for block in self.blocks), "blocks")
        earlier: dict[str, None] = {}
        for block in self.blocks:
            if "/" in block.name or f"{block.name}.json" == INDEX:
                raise ValueError(f"{quoted(block.name)} cannot name a block's profile; rename the block")
            for name in block.after:
                if name not in earlier:
                    raise ValueError(f"block {quoted(block.name)}, after: {unknown('earlier block', name, earlier)}")
            earlier[block.name] = None
        return self


def read_index(folder: Path) -> BlockFolder:
    """Read a folder's blocks.json."""
    path = folder / INDEX
    if not path.exists():
        raise InputError(f"{folder}: has no {INDEX}; give a folder that `layerplan split MODEL.onnx` wrote")
    with naming(path):
        return validated(BlockFolder, read_document(path))


def timing_script(folder: BlockFolder) -> str:
    """A POSIX shell script, to be saved in the folder, that times each block with trtexec on each device."""
    calls = "\n".join(f'    time_block {shlex.join([block.name, block.file])} "$@"' for block in folder.blocks)
    return _SCRIPT.replace("@PROFILES@", PROFILES).replace("@INDEX@", INDEX).replace("@BLOCKS@", calls)
