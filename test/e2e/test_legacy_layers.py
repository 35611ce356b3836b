"""Old weights, in their old layout, against the old formulas."""

import json
import re

import numpy as np
import pytest
from harness import load_weights, run, strict_gpus, train, write_tsv
from layer_reference import sigmoid
from legacy_cases import CASES, DATA, NATIVE_TYPES, make_records
from legacy_harness import OldNetwork, old_run, predictions

STRICT = strict_gpus(1)
RECORDS = make_records()
TYPES = "--input_types=" + ",".join(f"{name}:{type_}" for name, (_, type_) in DATA.items())


def network():
    return OldNetwork(**{name: size for name, (size, _) in DATA.items()})


@pytest.mark.parametrize("name", CASES)
def test_layer(name, tmp_path):
    net = network()
    formula = CASES[name](net)
    flags = f"--config={net.write(tmp_path)}", f"--init_model_path={net.save(tmp_path)}", TYPES
    data = write_tsv(tmp_path / "data.tsv", RECORDS)
    run("import", *flags, f"--output={tmp_path}/new")
    printed = predictions(tmp_path / "new/model", data, "--output_layer=out")
    for record, values in zip(RECORDS, printed, strict=True):
        np.testing.assert_allclose(values, np.ravel(formula(record, net.values)), rtol=1e-4, atol=1e-5)
    run("checkgrad", *flags, f"--train_data={data}")

    # One step, on the CPU and on the device that holds the layers to a GPU's rules.
    if not net.values:
        return
    config = tmp_path / "new/config.pbtxt"
    config.write_text(config.read_text().replace("loss_weight: 0", ""))
    for on_gpu in ("false", "true"):
        train(config, tmp_path / on_gpu, f"--train_data={data}", "--num_passes=1", f"--use_gpu={on_gpu}", **STRICT)
    ours, expected = (load_weights(tmp_path / on_gpu / "pass-00000") for on_gpu in ("true", "false"))
    for weight, rows in expected.items():
        for row in rows if isinstance(rows, dict) else range(len(rows)):
            np.testing.assert_allclose(ours[weight][row], rows[row], rtol=1e-5, atol=1e-6)


def test_the_cases_reach_the_layers_that_no_other_test_does(tmp_path):
    reached = set()
    names = ["mixed", "context-zeros", "factorization_machine-x", "pair-maxid", "expand-seq", "recurrence-recurrent"]
    for name in [*names, "cost_of_each_step", "crf", "crf_decoding-tags", "hsigmoid", "lambda_cost-2"]:
        net = network()
        CASES[name](net)
        reached |= set(re.findall(r"(\w+) {", run("dump_config", f"--config={net.write(tmp_path)}", TYPES).stdout))
    assert reached >= NATIVE_TYPES


def test_nce_feeds_the_sigmoid_of_the_score_into_its_formula(tmp_path):
    """With all the noise on one class, the draws are known."""
    net, noise = network(), [1e-9, 1e-9, 1 - 3e-9, 1e-9]
    inputs = net.read("x", "a", 4, 4), net.read("t", "b", 4, 1), "flags", "t"
    net.add("nce", 1, *inputs, bias=4, num_classes=4, num_neg_samples=3, neg_sampling_dist=noise, active_type="sigmoid")
    flags = f"--config={net.write(tmp_path)}", f"--init_model_path={net.save(tmp_path)}", TYPES
    data, p, b = write_tsv(tmp_path / "data.tsv", RECORDS), net.values, 3 * np.array(noise)
    scores = [p["a"] @ r["x"] + p["b"] @ r["t"] + p["out.wbias"][0] for r in RECORDS]
    losses = [
        r["t"] * (-np.log(o / (o + b))[r["flags"]].sum() - 3 * np.log(b / (o + b))[2])
        for r, o in zip(RECORDS, sigmoid(np.array(scores)))
    ]
    tested = json.loads(old_run("--job=test", *flags, f"--test_data={data}").stdout)
    assert tested["loss"] == pytest.approx(np.mean(losses), rel=1e-5)
    run("checkgrad", *flags, f"--train_data={data}")
    run("import", *flags, f"--output={tmp_path}/new")
    for z, top in zip(scores, predictions(tmp_path / "new/model", data, "--top_k=4"), strict=True):
        np.testing.assert_allclose(top, np.c_[np.argsort(-z), -np.sort(-z)].ravel(), atol=1e-5)


def test_error_clipping_limits_the_gradient_of_a_layers_output(tmp_path, out):
    net = network()
    net.add("fc", 4, net.read("x", "w", 4, 4), name="h", error_clipping_threshold=0.5)
    net.add("square_error", 1, "h", "y", coeff=2.0)
    flags = f"--config={net.write(tmp_path, {})}", f"--init_model_path={net.save(tmp_path)}", "--num_passes=1"
    old_run(*flags, f"--train_data={write_tsv(tmp_path / 'data.tsv', RECORDS)}", f"--save_dir={out}")
    x, y, w = np.array([r["x"] for r in RECORDS]), np.array([r["y"] for r in RECORDS]), net.values["w"]
    expected = w - 0.01 * x.T @ np.clip(4 * (x @ w - y), -0.5, 0.5)
    np.testing.assert_allclose(load_weights(out / "pass-00000")["w"].T, expected, atol=1e-6)


def test_evaluators(tmp_path):
    net = OldNetwork(p=3, label=1, bit=1, query=1, weight=1, steps=2, tags=1, found=1, wanted=1)
    net.add("addto", 3, "p")
    wanted = {
        "error": ("classification_error", "out label weight", {}, 3 / 7),
        "top_2": ("classification_error", "out label", {"top_k": 2}, 1 / 4),
        "sequences": ("seq_classification_error", "steps tags", {}, 2 / 4),
        "sum": ("sum", "weight", {}, 7 / 4),
        "last": ("last-column-sum", "out", {}, 1.2 / 4),
        "auc": ("last-column-auc", "out bit", {}, 3 / 4),
        "pairs": ("pnpair", "out label query", {}, 2 / 1),
        "rankauc": ("rankauc", "steps tags", {}, (1 + 0 + 1 + 0) / 4),
        "chunk": ("chunk", "found wanted", {"chunk_scheme": "IOB", "num_chunk_types": 2}, 2 * 3 / (5 + 4)),
        "one": ("precision_recall", "out label", {"positive_label": 0}, {"precision": 1 / 2, "recall": 1, "f1": 2 / 3}),
        "all": ("precision_recall", "out label", {}, {"precision": 1 / 2, "recall": 7 / 9, "f1": 14 / 23}),
    }
    net.evaluators = [{"name": n, "type": t, "input_layers": i.split(), **s} for n, (t, i, s, _) in wanted.items()]
    rows = [
        ([0.6, 0.3, 0.1], 0, 0, 1, 1, [0.9, 0.1, 0.2, 0.8], [0, 1], [0, 1, 4], [0, 1, 4]),
        ([0.5, 0.3, 0.2], 2, 1, 1, 2, [0.9, 0.1, 0.2, 0.8], [1, 0], [0, 0, 4], [0, 1, 4]),
        ([0.1, 0.3, 0.6], 2, 1, 2, 3, [0.9, 0.1, 0.2, 0.8], [0, 1], [1, 3], [0, 2]),
        ([0.2, 0.38, 0.3], 2, 0, 1, 1, [0.9, 0.1], [1], [4], [4]),
    ]
    data = write_tsv(tmp_path / "data.tsv", [dict(zip(net.inputs, row)) for row in rows])
    types = "steps:dense_vector_sequence," + ",".join(
        f"{n}:integer_value_sequence" for n in ("tags", "found", "wanted")
    )
    flags = f"--config={net.write(tmp_path)}", f"--init_model_path={net.save(tmp_path)}", f"--input_types={types}"
    tested = json.loads(old_run("--job=test", *flags, f"--test_data={data}").stdout)
    for name, (*_, value) in wanted.items():
        parts = {f"{name}.{part}": share for part, share in value.items()} if isinstance(value, dict) else {name: value}
        assert {key: tested[key] for key in parts} == pytest.approx(parts), name
