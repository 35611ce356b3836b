"""The old update rules and schedules, step by step, and training on old data."""

import json
import struct

import numpy as np
import pytest
from harness import load_weights, reports, run, write_tsv
from legacy_harness import SHARED, OldNetwork, needs_shared, old_run, predictions, varint, wire, write_proto_data

RATE, STEPS, EXAMPLES = 0.02, 4, 3
SCHEDULES = {
    "constant": ({}, lambda n: RATE),
    "poly": ({"a": 0.1, "b": 0.5}, lambda n: RATE * (1 + 0.1 * n) ** -0.5),
    "caffe_poly": ({"a": 10, "b": 2}, lambda n: RATE * max(1 - n / 10, 0) ** 2),
    "exp": ({"a": 0.5, "b": 5}, lambda n: RATE * 0.5 ** (n / 5)),
    "discexp": ({"a": 0.5, "b": 5}, lambda n: RATE * 0.5 ** (n // 5)),
    "linear": ({"a": 0.002, "b": 0.005}, lambda n: max(RATE - 0.002 * n, 0.005)),
    "manual": ({"args": "3:1,6:0.5,7:0.1"}, lambda n: RATE * (1 if n <= 3 else 0.5 if n <= 6 else 0.1)),
    "pass_manual": ({"args": "1:1,2:0.5"}, lambda n: RATE * (1 if n <= 6 else 0.5)),
}


def old_updates(method, w, gradient, rate, momentum=0, decay_rate=0, decay_rate_l1=0):
    v, a, m = np.zeros((3, *w.shape))
    for t in range(1, STEPS + 1):
        g, s = gradient(w), 1
        eta = RATE if method in ("adagrad", "adamax") else rate(t * EXAMPLES)
        if method in ("adam", "adamax"):
            m, a = 0.9 * m + 0.1 * g, 0.999 * a + 0.001 * g * g if method == "adam" else np.maximum(0.999 * a, abs(g))
            w = w - eta / (1 - 0.9**t) * m * (np.sqrt(1 - 0.999**t) / (np.sqrt(a) + 0.1) if method == "adam" else 1 / a)
            continue
        if "momentum" not in method:
            a = a + g * g if method == "adagrad" else 0.95 * a + (0.05 if t > 1 or method == "adadelta" else 1) * g * g
            m = 0.95 * m + 0.05 * g if method == "rmsprop" else m
            s = np.sqrt((m + 0.1) / (a + 0.1)) if method == "adadelta" else 1 / np.sqrt(a - m * m + 0.1)
            m = 0.95 * m + 0.05 * (s * g) ** 2 if method == "adadelta" else m
        eta *= 1 - momentum if method == "torch_momentum" and t > 1 else 1
        v = momentum * v - eta * s * (g + (0 if decay_rate_l1 else decay_rate * w))
        w = w + v
        if decay_rate_l1:
            w = np.sign(w) * np.maximum(abs(w) - eta * s * decay_rate_l1, 0) / (1 + eta * s * decay_rate)
    return w


DECAYING = {"momentum": 0.5, "decay_rate": 0.3}


@pytest.mark.parametrize(
    ("method", "schedule", "settings"),
    [("momentum", schedule, DECAYING) for schedule in SCHEDULES]
    + [(method, "poly", DECAYING) for method in ("adagrad", "decayed_adagrad", "rmsprop", "adadelta", "torch_momentum")]
    + [(method, "poly", {}) for method in ("momentum", "adam", "adamax")]
    + [("adagrad", "constant", {"decay_rate": 0.3, "decay_rate_l1": 2.0})],
)
def test_updates_follow_the_old_rule_on_summed_gradients(method, schedule, settings, tmp_path, out):
    net = OldNetwork(x=4, y=2)
    net.parameter("w", 4, 2, **settings)
    net.add("fc", 2, net.read("x", "w"), name="h", bias_parameter_name=net.parameter("b", 1, 2, is_static=True))
    net.add("square_error", 1, "h", "y")
    x, y = net.random.uniform(-1, 1, (EXAMPLES, 4)), net.random.uniform(-1, 1, (EXAMPLES, 2))
    constants, rate = SCHEDULES[schedule]
    optimizer = {"learning_method": method, "learning_rate": RATE, "learning_rate_schedule": schedule}
    optimizer |= {"learning_rate_" + ("" if name == "args" else "decay_") + name: c for name, c in constants.items()}
    config = net.write(
        tmp_path, optimizer | {"ada_epsilon": 0.1, "adam_epsilon": 0.1, "gradient_clipping_threshold": 2}
    )
    data = write_tsv(tmp_path / "data.tsv", [{"x": a, "y": b} for a, b in zip(x, y)])
    flags = f"--init_model_path={net.save(tmp_path)}", f"--train_data={data}", f"--num_passes={STEPS}"
    old_run(f"--config={config}", f"--save_dir={out}", *flags)

    def gradient(w):
        return np.clip(2 * x.T @ (x @ w + net.values["b"] - y), -2, 2)

    weights = load_weights(out / f"pass-{STEPS - 1:05}")
    np.testing.assert_allclose(
        weights["w"].T, old_updates(method, net.values["w"], gradient, rate, **settings), atol=2e-6
    )
    np.testing.assert_array_equal(weights["b"], net.values["b"])


@pytest.mark.parametrize("sparse", [False, True])
def test_decay_reaches_unused_rows_unless_the_table_is_sparse(sparse, tmp_path, out):
    net = OldNetwork(word=3)
    net.parameter("rows", 3, 2, decay_rate=10.0, sparse_update=sparse)
    net.add("sum_cost", 1, net.add("mixed", 2, net.read("word", "rows", projection="table"), name="e"))
    flags = f"--config={net.write(tmp_path, {})}", f"--init_model_path={net.save(tmp_path)}", "--num_passes=1"
    old_run(*flags, f"--train_data={write_tsv(tmp_path / 'data.tsv', [{'word': 0}])}", f"--save_dir={out}")
    rows, before = load_weights(out / "pass-00000")["rows"], net.values["rows"]
    np.testing.assert_allclose(rows[0], (before[0] - 0.01) / 1.1 if sparse else 0.9 * before[0] - 0.01, atol=1e-6)
    np.testing.assert_allclose(rows[2], before[2] * (1 if sparse else 0.9), atol=1e-6)


def test_a_parameters_settings_reach_no_other(tmp_path):
    """Neither the weights of a layer of the same name, nor the bias that shares its table."""
    net = OldNetwork(word=3, label=4)
    net.parameter("e", 2, 2, is_static=True)
    net.parameter("classes", 4, 2, learning_rate=0.5, decay_rate=0.1)
    net.add("mixed", 2, net.read("word", "rows", 3, 2, projection="table"), name="e")
    net.add("fc", 2, net.read("e", "e"), name="h")
    net.add("nce", 1, net.read("h", "classes"), "label", bias=4, num_classes=4)
    printed = run("check", f"--config={net.write(tmp_path, {})}").stdout
    updates = {words[0]: words[-1] for words in map(str.split, printed.splitlines()) if words}
    expected = {"rows": "lr=0.01", "e": "frozen", "classes": "lr=0.005", "out.wbias": "lr=0.01"}
    assert {name: updates[name] for name in expected} == expected


def classify(net, source, classes):
    net.add("fc", classes, source, name="p", bias=classes, active_type="softmax")
    net.add("multi-class-cross-entropy", 1, "p", "label")
    net.evaluators.append({"name": "error", "type": "classification_error", "input_layers": ["p", "label"]})


def train_from_list(net, folder, type_, data, optimizer, passes, **source):
    """Trains and tests on one file, as an old job would: from a list file, relative to the working directory."""
    (folder / "files.list").write_text(f"{data}\r\n\r\n")
    source |= {"type": type_, "files": "files.list"}
    config = net.write(folder, optimizer, data_config=source, test_data_config=source)
    return json.loads(old_run(f"--config={config}", f"--num_passes={passes}", "--use_gpu=false", cwd=folder).stdout)


def test_the_simple_format_trains(tmp_path):
    (tmp_path / "rows.txt").write_text("0 1 0 -1\n1 -1 0.5 1 \n" * 10)
    net = OldNetwork(x=3, label=1)
    classify(net, net.read("x", "w", 3, 2), 2)
    result = train_from_list(net, tmp_path, "simple", "rows.txt", {}, 10, feat_dim=3)
    assert (result["examples"], result["error"]) == (20, 0)


@pytest.mark.parametrize("type_", ["proto", "proto_sequence"])
def test_proto_sequences_train(type_, tmp_path):
    """The label is the last word. In `proto` a sequence is several samples, each with a label."""
    net, samples = OldNetwork(words=2, label=2), []
    for words in [[0, 1], [1, 1, 0], [0], [1, 0, 1]]:
        steps = [[word] for word in words] if type_ == "proto" else [words]
        for place, ids in enumerate(steps):
            samples.append(wire((1, int(place == 0)), (2, wire((2, b"".join(map(varint, ids))))), (3, varint(ids[-1]))))
    data = write_proto_data(tmp_path / "data.bin", [(1, 2), (3, 2)], samples)
    net.add("mixed", 3, net.read("words", "rows", 2, 3, projection="fc" if type_ == "proto" else "table"), name="e")
    classify(net, net.read("e" if type_ == "proto" else net.add("seqlastins", 3, "e", name="last"), "w", 3, 2), 2)
    result = train_from_list(net, tmp_path, type_, data, {"learning_rate": 0.2}, 10)
    assert (result["examples"], result["error"]) == (4, 0)


def test_a_dense_proto_slot_is_read_exactly(tmp_path):
    values = np.array([0.1, 1e-30, -3.4e38], "f4")
    data = write_proto_data(tmp_path / "data.bin", [(0, 3)], [wire((2, wire((1, struct.pack("<3f", *values)))))])
    (tmp_path / "files.list").write_text(str(data))
    net = OldNetwork(x=3)
    net.add("addto", 3, "x")
    config = net.write(tmp_path, {}, data_config={"type": "proto", "files": f"{tmp_path}/files.list"})
    run("import", f"--config={config}", f"--init_model_path={net.save(tmp_path)}", f"--output={tmp_path}/new")
    np.testing.assert_array_equal(predictions(tmp_path / "new/model", data)[0].astype("f4"), values)


@needs_shared
def test_mnist_bin_part_trains(tmp_path):
    net = OldNetwork(pixels=784, label=10)
    net.parameter("w0", 784, 32, initial_std=0.03, momentum=0.9)
    net.add("fc", 32, net.read("pixels", "w0"), name="h", bias=32, active_type="relu")
    classify(net, net.read("h", "w1", 32, 10), 10)
    data = SHARED / "legacy_paddle/data/mnist_bin_part"
    result = train_from_list(net, tmp_path, "proto", data, {"learning_rate": 0.001}, 6)
    assert result["examples"] == 1227
    assert result["error"] < 0.15


@needs_shared
def test_data_bin_part_trains(tmp_path):
    ids, net = 1451594, OldNetwork(**{f"slot{i}": 1451594 for i in range(8)}, label=1)
    net.parameters.append(
        {"name": "rows", "size": 2 * ids, "dims": [ids, 2], "initial_std": 0.1, "sparse_update": True}
    )
    for i in range(8):
        read = {"input_layer_name": f"slot{i}", "input_parameter_name": "rows", "proj_conf": {"type": "table"}}
        net.add("average", 2, net.add("mixed", 2, read, name=f"e{i}"), name=f"bag{i}", average_strategy="sum")
    for side in range(2):
        net.add("fc", 1, *(net.read(f"bag{4 * side + i}", f"w{i}", 2, 1) for i in range(4)), name=f"score{side}")
    net.add("rank-cost", 1, "score0", "score1", "label")
    data = SHARED / "legacy_paddle/data/data_bin_part"
    result = train_from_list(
        net, tmp_path, "proto_sequence", data, {"learning_method": "adagrad", "learning_rate": 0.1}, 2
    )
    first = next(report for report in reports(tmp_path / "output/model") if report["kind"] == "train")
    assert result["examples"] == 1000
    assert result["loss"] < first["loss"] / 2
