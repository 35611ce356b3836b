"""Threads that each take a slice of the batch train the model that one thread does."""

import random

import legacy_cases
import pytest
from harness import ROOT, assert_same_model, contents, reports, run, train, write_tsv
from layer_cases import cases, layer, network
from layer_data import EMPTY_RECORD, TRAINING, make_records, write_config
from legacy_harness import OldNetwork

SLICED = "Each thread takes a slice"
MIXING = {"batch_norm", "batch_norm_on_steps", "nce", "nce_tied", "match", "match_items", "pairwise", "lambdarank"}
# These have no formula in layer_reference.py, since they draw at random.
DRAWING = {
    "dropout_of_examples": [layer("dropout", "v u", rate=0.5)],
    "dropout_of_steps": [layer("dropout", "s", rate=0.5)],
    "nce_shared": [layer("nce", "v", label="tags", negatives=3, group_size=0, class_dropout=0.3)],
    "nce_groups": [layer("nce", "tied", label="tag", table="items", negatives=2, group_size=7)],
    "nce_sigmoid": [layer("nce", "v", label="tags", loss="SIGMOID_NCE", negatives=2, group_size=1)],
}
# Enough matrices beside any case for slices to pay.
CHAIN = [
    *(layer("fc", f"chain{i - 1}" if i else "x", f"chain{i}", size=3, activation="TANH") for i in range(4)),
    layer("logistic", "chain3", "chain_loss", label="flags"),
]


def prepare(folder, layers, variant):
    """Batches of 60, 60 and 20 make three slices, three and one. A slice has only empty lists."""
    draw = random.Random(1)
    rows = [*draw.choices(TRAINING, k=60), *TRAINING[EMPTY_RECORD] * 35, *draw.choices(TRAINING, k=45)]
    write_tsv(folder / "train.tsv", make_records([(query, *row[1:]) for query, row in enumerate(rows)]))
    return write_config(folder, [*layers, *CHAIN], variant)


def compare(config, folder, *flags):
    """Returns whether three threads took slices."""
    flags = ["--set=optimizer.batch_size=60", "--set=optimizer.momentum={}", "--lr=0.1", "--num_passes=2", *flags]
    assert SLICED not in train(config, folder / "one", *flags).stderr
    log = train(config, folder / "three", *flags, "--trainer_count=3").stderr
    assert_same_model(folder / "three/pass-00001", folder / "one/pass-00001", 1e-4)
    for ours, theirs in zip(reports(folder / "three"), reports(folder / "one"), strict=True):
        assert ours | {"seconds": 0} == pytest.approx(theirs | {"seconds": 0}, abs=2e-3)
    return SLICED in log


@pytest.mark.parametrize("case", [*cases(1), *DRAWING])
def test_a_layer_trains_as_on_one_thread(case, tmp_path):
    config = prepare(tmp_path, network(case, 5, {name: [*row] for name, row in DRAWING.items()}), {"weighted": True})
    assert compare(config, tmp_path) == (case not in MIXING)


@pytest.mark.parametrize("case", legacy_cases.CASES)
def test_an_old_layer_trains_as_on_one_thread(case, tmp_path):
    net = OldNetwork(**{name: size for name, (size, _) in legacy_cases.DATA.items()})
    legacy_cases.CASES[case](net)
    types = ",".join(f"{name}:{type_}" for name, (_, type_) in legacy_cases.DATA.items())
    text = run("dump_config", f"--config={net.write(tmp_path)}", f"--input_types={types}").stdout
    chain = "".join(f'layers {{ name: "chain{i + 1}" input: "chain{i}" fc {{ size: 1 }} }}' for i in range(3))
    chain += 'layers { name: "chain_loss" input: "chain3" logistic { label: "side" } }'
    slots = 'slots { name: "chain0" column: "t" floats {} } slots { name: "side" column: "bit" label {} }'
    text = text.replace("\n}\nmodel {", f"{slots} }} model {{ {chain}").replace("loss_weight: 0\n", "")
    (tmp_path / "new.pbtxt").write_text(text.replace("sum_loss: true", ""))
    data = write_tsv(tmp_path / "data.tsv", legacy_cases.make_records() * 11)
    assert compare(tmp_path / "new.pbtxt", tmp_path, f"--train_data={data}", "--lr=0.01") == (case not in MIXING)


@pytest.mark.parametrize(
    "settings",
    [
        ["optimizer.clip_norm=0.01"],
        ["model.sum_loss=true", "optimizer.clip_value=0.1"],
        ['model.tables=[{name: "session" dense_updates: true}]'],
        ['model.tables=[{name: "session" vocabulary { max_size: 3 }}]'],
        ['model.tables=[{name: "session" admit_after: 2 expire_after: 2}]'],
        ['optimizer.parameters=[{name: "s" frozen: true}, {name: "v" frozen: true}]'],
    ],
    ids=lambda settings: settings[0],
)
def test_tables_and_updates_work_as_on_one_thread(settings, tmp_path):
    config = prepare(tmp_path, network("target_attention", 5), {})
    assert compare(config, tmp_path, *(f"--set={setting}" for setting in settings))


def test_a_metric_by_query_keeps_the_batch_whole(tmp_path):
    metric = {"model": {"metrics": [{"input": "out", "ndcg": {}}]}}
    assert not compare(prepare(tmp_path, network("logistic", 5), metric), tmp_path)


def test_slices_resume_byte_for_byte(tmp_path):
    config, threads = ROOT / "configs/din.pbtxt", "--trainer_count=2"
    assert SLICED in train(config, tmp_path / "alone", threads).stderr
    train(config, tmp_path / "resumed", threads, "--num_passes=1")
    assert "Resuming" in train(config, tmp_path / "resumed", threads).stderr
    assert contents(tmp_path / "resumed/pass-00001") == contents(tmp_path / "alone/pass-00001")
