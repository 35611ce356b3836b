"""Every layer's output, loss and gradients against the float64 reference."""

import json
import os
import re

import numpy as np
import pytest
from harness import ROOT, fields, load_weights, run, train, write_tsv
from layer_cases import cases, layer, network
from layer_data import EMPTY_RECORD, ONE_RECORD, TRAINING, UNSEEN, make_records, write_config
from layer_reference import adjacency, forward
from legacy_cases import NATIVE_TYPES
from safetensors.numpy import load_file

# Each width goes with other settings, so that every layer meets each of them.
VARIANTS = {
    1: {"model": {"sum_loss": True}},
    5: {"weighted": True, "batches": [ONE_RECORD, EMPTY_RECORD]},
    17: {"dense": True, "instruction_set": "baseline"},
    100: {"weighted": True, "instruction_set": "avx2", "threads": 2},
}


def reference_weights(model):
    weights = {}
    for name, values in load_weights(model).items():
        if isinstance(values, dict):
            weights[name] = {key: place for place, key in enumerate(values)}, np.array(list(values.values()), float)
        else:
            weights[name] = values.astype(float)
    vocabularies = load_file(model / "vocabularies.safetensors")
    if "out/noise" in vocabularies:
        keys = vocabularies["items/keys" if "items/keys" in vocabularies else "tags/keys"]
        weights["out.noise"] = dict(zip(keys.tolist(), vocabularies["out/noise"].tolist()))
    return weights


def matrices(weights):
    """The trained weights' values, with a table's rows in the order of their keys."""
    trained = {name: w for name, w in weights.items() if not name.endswith((".noise", ".mean", ".variance"))}
    return {name: w[1][[w[0][key] for key in sorted(w[0])]] if type(w) is tuple else w for name, w in trained.items()}


def moved(weights, name, step):
    if type(weights[name]) is not tuple:
        return weights | {name: weights[name] + step}
    places, rows = weights[name]
    return weights | {name: (places, rows + step[[sorted(places).index(key) for key in places]])}


def example_weights(records, variant):
    return np.array([record["weight"] if variant.get("weighted") else 1 for record in records])


def check_gradients(layers, records, variant, before, after):
    """`after` is one step of SGD at a rate of 1 from `before`. Compares slopes along a random line in each weight."""
    factors = example_weights(records, variant) / (1 if variant.get("model", {}).get("sum_loss") else len(records))
    random, ends = np.random.default_rng(0), matrices(after)
    for name, start in matrices(before).items():
        gradient, line = start - ends[name], random.normal(size=start.shape)
        above, below = (
            factors @ forward(layers, moved(before, name, step * line), records, training=True)[1]
            for step in (1e-7, -1e-7)
        )
        tolerance = 2e-4 * np.linalg.norm(gradient) + 2e-6 * (1 + np.linalg.norm(start))
        assert (gradient * line).sum() == pytest.approx((above - below) / 2e-7, abs=tolerance), name


@pytest.mark.parametrize("width", VARIANTS)
@pytest.mark.parametrize("case", cases(1))
def test_layer(case, width, tmp_path):
    layers, variant = network(case, width), VARIANTS[width]
    everything = make_records(TRAINING + UNSEEN)
    records = everything[: len(TRAINING)]
    write_tsv(tmp_path / "train.tsv", records)
    config, scored = write_config(tmp_path, layers, variant), write_tsv(tmp_path / "test.tsv", everything)
    environment = dict(os.environ)
    if "instruction_set" in variant:
        environment["PADDLE_CPU_ISA"] = variant["instruction_set"]
    threads = f"--trainer_count={variant.get('threads', 1)}"

    train(config, tmp_path / "start", "--num_passes=1", threads, env=environment)
    model = tmp_path / "start/pass-00000"
    weights = reference_weights(model)
    values, _ = forward(layers, weights, everything)
    printed = run("infer", f"--model={model}", f"--input={scored}", "--output_layer=out", threads, env=environment)
    for line, expected in zip(printed.stdout.splitlines(), values["out"], strict=True):
        np.testing.assert_allclose(np.array(line.split(), float), expected.ravel(), rtol=1e-4, atol=2e-5)

    # `test` keeps the batches of training: the first query, and the rest.
    losses = np.concatenate([forward(layers, weights, batch)[1] for batch in (everything[:4], everything[4:])])
    tested = json.loads(run("test", f"--model={model}", f"--test_data={scored}", threads, env=environment).stdout)
    assert tested["loss"] == pytest.approx(np.average(losses, weights=example_weights(everything, variant)), rel=1e-4)

    one_step = [f"--init_model_path={model}", "--set=optimizer.batch_size=16", "--set=optimizer.sgd={}", threads]
    run("checkgrad", f"--config={config}", *one_step, env=environment)
    for number, batch in enumerate([records, *(records[part] for part in variant.get("batches", []))]):
        data, saved = write_tsv(tmp_path / f"batch{number}.tsv", batch), tmp_path / f"step{number}"
        train(config, saved, f"--train_data={data}", "--lr=1", *one_step, env=environment)
        check_gradients(layers, batch, variant, weights, reference_weights(saved / "pass-00000"))


def test_every_type_of_layer_has_a_case():
    message = (ROOT / "proto/model_config.proto").read_text().split("message Layer {")[1].split("\n}")[0]
    types = set(re.findall(r"^    \w+ (\w+) = \d+;", message, re.MULTILINE))
    assert len(types) > 30
    assert types - NATIVE_TYPES <= {key for row in cases(1).values() for config in row for key in config}


def test_the_reference_builds_the_graph_of_the_srgnn_paper():
    nodes, incoming, outgoing = adjacency([1, 2, 3, 2, 4])
    assert nodes == [1, 2, 3, 4]
    assert outgoing.tolist() == [[0, 1, 0, 0], [0, 0, 0.5, 0.5], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert incoming.tolist() == [[0, 0, 0, 0], [0.5, 0, 0.5, 0], [0, 1, 0, 0], [0, 1, 0, 0]]


def test_batch_norm_keeps_running_statistics_whatever_the_optimizer_does(tmp_path):
    records = make_records(TRAINING)
    write_tsv(tmp_path / "train.tsv", records)
    layers = [layer("batch_norm", "x", momentum=0.75), layer("squared", "out", "loss", label="flags")]
    settings = ["--set=optimizer.clip_norm=0.001", "--set=optimizer.l2=1", "--set=optimizer.schedule.warmup_steps=9"]
    train(write_config(tmp_path, layers, {}), tmp_path / "out", *settings)
    mean, variance = np.zeros(3), np.ones(3)
    for batch in np.split(np.array([record["x"] for record in records]), [4]):
        mean, variance = 0.75 * mean + 0.25 * batch.mean(0), 0.75 * variance + 0.25 * batch.var(0, ddof=1)
    weights = load_weights(tmp_path / "out/pass-00000")
    np.testing.assert_allclose([weights["out.mean"][0], weights["out.variance"][0]], [mean, variance], atol=1e-6)


def test_checkgrad_fails_where_the_loss_has_no_gradient(tmp_path):
    write_tsv(tmp_path / "train.tsv", make_records(TRAINING))
    on_the_kink = layer("fc", "x", size=3, activation="RELU") | {"init": {"constant": 0}}
    config = write_config(tmp_path, [on_the_kink, layer("squared", "out", "loss", label="flags")], {})
    result = run("checkgrad", f"--config={config}", status=1)
    assert [row[0].split()[-1] for row in fields(result.stdout)[1:]] == ["FAILED", "FAILED"]
    assert "differ from their finite differences" in result.stderr
