"""`make_diagram`, as Graphviz itself reads it."""

import json
import subprocess
from xml.etree import ElementTree

import pytest
from harness import ROOT, SHIPPED_CONFIGS, run


def drawn(config):
    """The lines of text in each box, and the arrows between their first lines."""
    source = run("make_diagram", f"--config={config}").stdout
    dot = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, text=True, check=True)
    assert dot.stderr == ""
    svg = ElementTree.fromstring(dot.stdout)
    boxes = {
        group.find("{*}title").text: [text.text for text in group.findall("{*}text")]
        for group in svg.findall(".//{*}g[@class='node']")
    }
    ends = (group.find("{*}title").text.split("->") for group in svg.findall(".//{*}g[@class='edge']"))
    return list(boxes.values()), {(boxes[tail][0], boxes[head][0]) for tail, head in ends}


@pytest.mark.parametrize("config", SHIPPED_CONFIGS, ids=lambda path: path.stem)
def test_every_shipped_config_is_drawn_whole(config):
    layers = json.loads(run("dump_config", f"--config={config}", "--format=json").stdout)["model"]["layers"]
    _, arrows = drawn(config)
    names = {layer["name"] for layer in layers}
    assert {head for _, head in arrows} == names
    assert arrows >= {(source, layer["name"]) for layer in layers for source in layer["input"] if source in names}


def test_boxes_have_shapes_and_no_data_is_read(clicks):
    (clicks.parent / "train.tsv").unlink()
    boxes, arrows = drawn(clicks)
    for box in (
        ["user", "ad", "ids"],
        ["price", "floats → 1"],
        ["embed", "embedding → 16", "2 tables of ids × 8"],
        ["hidden", "fc → 16", "288 parameters"],
    ):
        assert box in boxes
    assert {("user", "embed"), ("price", "hidden"), ("click", "ctr")} < arrows
    assert ["graph", "gated_graph → steps × 100", "111000 parameters"] in drawn(ROOT / "configs/srgnn.pbtxt")[0]


@pytest.mark.parametrize("name", ['a"]; x -> y [b="', "back\\N\\", "<b>&lt;{|}", "隐藏层", "two\nlines"])
def test_names_stay_text(clicks, name):
    plain = drawn(clicks)[0]
    literal = json.dumps(name, ensure_ascii=False)
    clicks.write_text(clicks.read_text().replace('"hidden"', literal).replace('"user"', literal[:-1] + '2"'))
    shown = name.replace("\n", "\\n")
    assert drawn(clicks)[0] == [
        [{"hidden": shown, "user": shown + "2"}.get(line, line) for line in box] for box in plain
    ]
