"""Layer tables in CSV are read in all their usual spellings, and a mistake is named with its place."""

import pytest

import layerplan

CLEAN = "layer,cpu,gpu,transfer_gpu,after\ntête,4.125,0.6,,\n3,1900.5,1.4,0.3,\nno,0.5,,,tête 3\n"
EXPECTED = [
    layerplan.Layer(name="tête", time={"cpu": 4.125, "gpu": 0.6}),
    layerplan.Layer(name="3", time={"cpu": 1900.5, "gpu": 1.4}, transfer={"gpu": 0.3}),
    layerplan.Layer(name="no", time={"cpu": 0.5}, after=["tête", "3"]),
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read_(content, tasks=1):
        (tmp_path / "net.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        entries = "".join(f"  - {{name: t{index}, period: 9000, layers: net.csv}}\n" for index in range(tasks))
        (tmp_path / "workload.yaml").write_text(f"devices: [cpu, gpu]\ntasks:\n{entries}")
        return layerplan.load(tmp_path / "workload.yaml").tasks[0].layers

    return read_


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "thousands points": EUROPEAN.replace("1900", "1.900"),
    "thousands commas": CLEAN.replace("1900.5", '"1,900.5"'),
    "thousands spaces": EUROPEAN.replace("1900", "1\u00a0900"),
    "title": "Lanes, measured in May\n\n" + CLEAN,
    "title and semicolons": "Lanes, measured in May\n\n" + EUROPEAN,
    "blank rows": CLEAN.replace("\n", "\n,,,,\n\n"),
    "header in words": CLEAN.replace("layer,cpu,gpu,transfer_gpu", " Layer ,CPU (ms),gpu_ms,Transfer GPU"),
    "remarks": CLEAN.replace("after\n", "after,Remarks\n").replace("tête 3", "tête 3,checked"),
    "short rows": CLEAN.replace("0.6,,", "0.6"),
    "listed predecessors": CLEAN.replace("tête 3", '"[tête, 3]"'),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ordinary_spellings_mean_the_same(read, spelling):
    assert read(SPELLINGS[spelling]) == EXPECTED


def test_transfers_by_source_and_layers_without_predecessors(read):
    (_, second) = read("layer,cpu,gpu,transfer_cpu_to_gpu,after\na,1,,,\nsum,,2,0.5,[]\n")
    assert (second.transfer, second.after) == ({"gpu": {"cpu": 0.5}}, [])


MISTAKES = {
    'unknown column "gpy"; did you mean "gpu"': CLEAN.replace(",gpu", ",gpy"),
    'unknown column "needs"': CLEAN.replace("after", "needs").replace("tête 3", "tête"),
    "two columns mean": CLEAN.replace(",gpu", ",CPU"),
    "not in the workload's unit": CLEAN.replace("cpu", "cpu (us)"),
    'line 3, column "gpu": "n/a" is not a number': CLEAN.replace("1.4", "n/a"),
    'layer "3", time: for "gpu", -1.4 is negative': CLEAN.replace("1.4", "-1.4"),
    "line 5: this looks like a row of totals": CLEAN + "Total,1905.125,2,,\n",
    "decimal comma or a thousands comma": "layer\tcpu\na\t1,234\n",
    "mixes decimal points": EUROPEAN.replace("0,6", "0.6"),
    "line 2: more cells than the header": "layer,cpu\na,4,1\nb,2\nc,3\n",
    'no header with a column "layer"': CLEAN.replace("layer", "op"),
    "line 2: names no layer": CLEAN.replace("after\n", "after\n,ms,ms,ms,\n"),
    "line 3: holds a NUL": CLEAN.replace("3,", "3\0,", 1),
    "code fence": f"```\n{CLEAN}```\n",
    "no layers": "layer,cpu\n",
}


@pytest.mark.parametrize("phrase", MISTAKES)
def test_a_mistake_is_named_with_its_place(read, phrase):
    with pytest.raises(layerplan.InputError) as refusal:
        read(MISTAKES[phrase])
    assert 'tasks[0] "t0"' in str(refusal.value)
    assert phrase in str(refusal.value)


def test_a_table_counts_each_time_that_it_is_named(read):
    with pytest.raises(layerplan.InputError, match="more than 100,000 layers"):
        read("layer,cpu\n" + "".join(f"l{index},1\n" for index in range(101)), tasks=1000)
