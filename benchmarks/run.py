"""The whole protocol, which produces every figure in the docs: `make bench FILES="..." PEER=script.py`.

Each file goes to the benchmark that reads its kind. An answers.json beside the files gives their best known answers.
waters2019.yaml and a CSV of power by clock step go to the benchmark of robots, and .txt files to that of shops.
A folder is taken for a detection dataset. Pruning on Fashion-MNIST runs if Debian's dataset-fashion-mnist is installed.
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
FASHION = Path("/usr/share/datasets/fashion-mnist")


def run(script, *arguments):
    print(f"\n## {script}\n", flush=True)
    subprocess.run([sys.executable, HERE / f"{script}.py", *arguments], check=True)


def known(flag, files):
    answers = files[0].with_name("answers.json") if files else None
    return [*([flag] if flag else []), answers] if answers and answers.exists() else []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--peer", help="A script to use in place of our own cpsat solver.")
    options = parser.parse_args()
    files = [path for path in options.files if path.name != "answers.json" and not path.name.endswith(".target.lad")]
    knapsacks = [path for path in files if not path.suffix and not path.is_dir()]
    graphs = [path for path in files if path.suffix == ".lad" or path.name == "networks.json"]
    robots = [path for path in files if path.suffix == ".csv" or path.stem == "waters2019"]
    workloads = [path for path in files if path.suffix in (".json", ".yaml", ".yml") and path not in graphs + robots]
    run(
        "scheduling_peer", *workloads, *known("--known", workloads), *(["--peer", options.peer] if options.peer else [])
    )
    run("capacity", *workloads)
    run("scheduling_solvers", *workloads)
    run("scheduling_speed")
    run("sweep")
    run("replanning")
    run("robots", *robots)
    run("shops", *known(None, [path for path in files if path.suffix == ".txt"]))
    run("selection", *knapsacks, *known("--best", knapsacks))
    run("mapping", *graphs, *known(None, graphs))
    for script in "simulation", "commands", "runtime", "pipeline", "dispatcher", "governor":
        run(script)
    datasets = [path for path in files if path.is_dir()]
    run("planned_responses", *datasets[:1])
    for dataset in datasets:
        run("compression_detectors", dataset)
    if FASHION.is_dir():
        run("compression_fashion")


if __name__ == "__main__":
    main()
