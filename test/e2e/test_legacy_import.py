"""Old configs, weights and command lines."""

import csv
import io
import json
import re
import struct
import tarfile

import numpy as np
import pytest
from harness import checkpoints, load_weights, run, train, write_tsv
from legacy_harness import SHARED, OldNetwork, needs_shared, old_run, parameter_bytes, predictions, wire

INDEX = SHARED / "legacy_paddle/INDEX.tsv"
REAL_CONFIGS = list(csv.DictReader(INDEX.read_text().splitlines(), delimiter="\t")) if INDEX.exists() else []
X = np.array([[1, 2, 3], [0, -1, 0.5]])


@pytest.mark.parametrize("entry", REAL_CONFIGS, ids=lambda entry: entry["file"])
def test_a_real_config_passes_or_is_refused_by_layer_name(entry):
    config = SHARED / "legacy_paddle" / entry["file"]
    if entry["class"] == "core":
        run("check", f"--config={config}")
        if "parameters {" in config.read_text():
            assert " ok" in run("checkgrad", f"--config={config}").stdout
        return
    message = run("check", f"--config={config}", status=2).stderr
    for type_ in entry["other_types"].replace("-", "batch_norm").split(","):
        assert re.search(rf"the (layer|projection|operator) {type_.split(':')[-1]}\b.*, in \"", message)


@needs_shared
def test_fit_a_line_predicts_what_its_weights_give(tmp_path):
    tar, net = SHARED / "legacy_paddle/params/fit_a_line.tar", OldNetwork(x=13)
    weight, bias = "___fc_layer_0__.w0", "___fc_layer_0__.wbias"
    net.add("fc", 1, net.read("x", weight, 13, 1), bias_parameter_name=net.parameter(bias, 1, 1))
    run("import", f"--config={net.write(tmp_path)}", f"--init_model_path={tar}", f"--output={tmp_path}/new")
    with tarfile.open(tar) as members:
        w, b = (np.frombuffer(members.extractfile(name).read(), "<f4", offset=16) for name in (weight, bias))
    x = np.vstack([np.zeros(13), np.eye(13)[0], net.random.uniform(-1, 1, (3, 13))])
    printed = np.ravel(predictions(tmp_path / "new/model", write_tsv(tmp_path / "x.tsv", [{"x": row} for row in x])))
    np.testing.assert_allclose(printed, x @ w + b, rtol=1e-5)
    np.testing.assert_allclose(printed[:2], [22.632673, 22.632673 - 0.81704003], rtol=1e-6)


@pytest.fixture
def line():
    net = OldNetwork(x=3, y=2)
    net.add("fc", 2, net.read("x", "w", 3, 2), name="h", bias=2)
    net.add("square_error", 1, "h", "y")
    return net


@pytest.fixture
def data(tmp_path):
    return write_tsv(tmp_path / "data.tsv", [{"x": row, "y": [1, 0]} for row in X])


def binary_model():
    """As 0.9 wrote it, with a float for the drop rate."""
    fc = wire((1, "h"), (2, "fc"), (3, 2), (5, wire((1, "x"), (2, "w"))), (10, 0.25))
    parameter = wire((1, "w"), (2, 6), (6, 0.1), (9, 3), (9, 2))
    return wire((1, "nn"), (2, wire((1, "x"), (2, "data"), (3, 3))), (2, fc), (3, parameter), (4, "x"), (5, "h"))


@pytest.mark.parametrize("form", ["binary", "merged", "merged whole", "tar", "doubles"])
def test_every_form_of_config_and_weights_imports(form, line, data, tmp_path):
    w, config, weights = line.values["w"], tmp_path / "config.bin", tmp_path / "weights"
    config.write_bytes(binary_model())
    if form.startswith("merged"):
        head = wire((1, binary_model()), (3, wire((4, "sgd"), (7, 0.1)))) if "whole" in form else binary_model()
        config = weights
        weights.write_bytes(struct.pack("<q", len(head)) + head + parameter_bytes(w))
    elif form == "tar":
        with tarfile.open(weights, "w:gz") as tar:
            for name, content in {"w.protobuf": wire((1, "w"), (9, 3), (9, 2)), "w": parameter_bytes(w)}.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    else:
        weights.mkdir()
        (weights / "w").write_bytes(parameter_bytes(w, "<f8" if form == "doubles" else "<f4"))
    run("import", f"--config={config}", f"--init_model_path={weights}", f"--output={tmp_path}/new")
    np.testing.assert_allclose(predictions(tmp_path / "new/model", data), 0.75 * X @ w, atol=1e-6)
    if weights.is_file():
        weights.write_bytes(weights.read_bytes()[:-9][:150])
        run(
            "import",
            f"--config={tmp_path}/config.bin",
            f"--init_model_path={weights}",
            f"--output={tmp_path}/cut",
            status=2,
        )
        assert not (tmp_path / "cut").exists()


def test_every_mismatch_is_listed(line, data, tmp_path):
    saved = line.save(tmp_path)
    (saved / "h.wbias").rename(saved / "other")
    flags = f"--config={line.write(tmp_path)}", f"--init_model_path={saved}", f"--test_data={data}", "--job=test"
    tested = json.loads(old_run(*flags, "--load_missing_parameter_strategy=zero").stdout)
    assert tested["loss"] == pytest.approx(((X @ line.values["w"] - [1, 0]) ** 2).sum() / 2, rel=1e-5)
    (saved / "w").write_bytes(parameter_bytes([1, 2]))
    assert old_run(*flags, status=2).stderr.splitlines()[-3:] == [
        '  "w" has 2 values, and the config needs 6 values (3 x 2)',
        '  "h.wbias" is missing',
        '  "other" is not in the config',
    ]


def test_an_imported_config_trains_as_the_old_one_does(line, data, tmp_path):
    provider = {"type": "py2", "files": "train.list", "load_data_module": "reader", "load_data_object": "process"}
    config = line.write(tmp_path, {"learning_method": "rmsprop"}, data_config=provider)
    flags = f"--config={config}", f"--init_model_path={line.save(tmp_path)}"
    refusal = old_run(*flags, status=2).stderr
    assert all(text in refusal for text in ["reader.process", "x (dense_vector): 3 numbers", "--train_data=FILE"])
    old_run(*flags, f"--train_data={data}", "--num_passes=2", f"--save_dir={tmp_path}/a")

    run("import", *flags, f"--output={tmp_path}/new")
    assert "exists already" in run("import", *flags, f"--output={tmp_path}/new", status=2).stderr
    new = (tmp_path / "new").rename(tmp_path / "moved") / "config.pbtxt"
    assert new.read_text().startswith("# Fill in data.train_files")
    assert len(new.read_text().splitlines()) < 30
    train(new, tmp_path / "b", f"--train_data={data}", "--num_passes=2")
    a, b = (load_weights(tmp_path / name / "pass-00001")["w"] for name in "ab")
    np.testing.assert_array_equal(a, b)


def test_a_python_config_gets_the_way_forward(tmp_path):
    (tmp_path / "trainer_config.py").write_text("from paddle.trainer_config_helpers import *\n")
    message = old_run("--config=trainer_config.py", cwd=tmp_path, status=2).stderr
    assert 'paddle dump_config trainer_config.py "" --whole > trainer.protostr' in message


def test_one_message_lists_all_that_is_missing(line, tmp_path):
    line.add("exconv", 4, {"input_layer_name": "x", "conv_conf": {"stride": 1}}, name="image")
    line.add("mixed", 4, line.read("x", projection="conv"), name="both", active_type="swish")
    assert run("check", f"--config={line.write(tmp_path)}", status=2).stderr.splitlines()[1:] == [
        '  the activation swish, in "both"',
        '  the layer exconv, in "image"',
        '  the projection conv, in "both"',
    ]


@pytest.mark.parametrize(
    ("optimizer", "flag", "message"),
    [
        ({"average_window": 0.5}, "--job=train", "weight averaging is not supported"),
        ({"learning_rat": 0.5}, "--job=train", 'Did you mean "learning_rate"?'),
        ({}, "--prev_batch_state", "--prev_batch_state is not supported"),
        ({}, "--config_args=is_predict=1", "paddle dump_config"),
        ({}, "--predict_output_dir=.", "paddle_trainer infer"),
        ({}, "--use_gpu=maybe", "neither true nor false"),
        ({}, "--log_perod=1", "no flag"),
        ({}, "--start_pass=1", "give --init_model_path="),
        ({}, "--save_dir=old", "holds passes of the old program"),
    ],
)
def test_what_would_change_the_result_is_refused(optimizer, flag, message, line, data, tmp_path):
    line.save(tmp_path)
    flags = f"--config={line.write(tmp_path, optimizer)}", f"--train_data={data}", flag
    assert message in old_run(*flags, cwd=tmp_path, status=2).stderr


def test_a_label_is_checked_against_the_layer_that_reads_it(tmp_path, out):
    net = OldNetwork(x=1, label=1)
    net.add("fc", 3, net.read("x", "w", 1, 3), name="p", active_type="softmax")
    net.add("multi-class-cross-entropy", 1, "p", "label")
    data = write_tsv(tmp_path / "data.tsv", [{"x": 1, "label": 2}, {"x": 1, "label": 3}])
    message = old_run(
        f"--config={net.write(tmp_path, {})}", f"--train_data={data}", f"--save_dir={out}", status=2
    ).stderr
    assert 'data.tsv:3: column 2 (slot "label"): the id "3" is not a number below 3.' in message


@pytest.mark.parametrize(("word", "label", "message"), [([1, 2], 0, 'the id "1 2"'), (1, [], "there are 0 ids")])
def test_an_integer_value_is_one_id(word, label, message, tmp_path):
    net = OldNetwork(word=3, label=2)
    net.add("mixed", 2, net.read("word", "rows", 3, 2, projection="table"), name="p", active_type="softmax")
    net.add("multi-class-cross-entropy", 1, "p", "label")
    data = write_tsv(tmp_path / "data.tsv", [{"word": word, "label": label}])
    assert message in run("check", f"--config={net.write(tmp_path, {})}", f"--train_data={data}", status=2).stderr


def test_query_ids_that_floats_would_confuse_are_refused(tmp_path):
    net = OldNetwork(score=1, label=1, query=1)
    net.add("addto", 1, "score")
    net.evaluators = [{"name": "pairs", "type": "pnpair", "input_layers": ["out", "label", "query"]}]
    data = write_tsv(tmp_path / "data.tsv", [{"score": i, "label": i, "query": 2**24 + i} for i in range(2)])
    flags = f"--config={net.write(tmp_path)}", f"--init_model_path={net.save(tmp_path)}", f"--test_data={data}"
    assert "Number them from 0" in old_run("--job=test", *flags, status=2).stderr


def test_a_pass_of_ours_is_tested_and_imported_with_the_config_that_is_given(tmp_path, out):
    net = OldNetwork(word=3)
    net.parameter("rows", 3, 2, sparse_update=True)
    net.add("sum_cost", 1, net.add("mixed", 2, net.read("word", "rows", projection="table"), name="e"))
    seen, data = (write_tsv(tmp_path / f"{n}.tsv", [{"word": word} for word in range(n)]) for n in (2, 3))
    config, test = f"--config={net.write(tmp_path, {})}", f"--test_data={data}"
    trained = json.loads(old_run(config, f"--train_data={seen}", test, f"--save_dir={out}", "--num_passes=1").stdout)

    net.layers.pop()
    net.add("sum_cost", 1, net.add("slope_intercept", 2, "e", name="tripled", slope=3.0))
    flags = f"--config={net.write(tmp_path, {})}", f"--init_model_path={out}/pass-00000"
    assert json.loads(old_run("--job=test", *flags, test).stdout)["loss"] == pytest.approx(3 * trained["loss"], 1e-5)
    run("import", *flags, f"--output={tmp_path}/new")
    assert np.sum(predictions(tmp_path / "new/model", data)) == pytest.approx(9 * trained["loss"], 1e-5)

    net.layers[1]["bias_parameter_name"] = net.parameter("more", 1, 2)
    net.write(tmp_path, {})
    assert 'lacks "more"' in old_run("--job=test", *flags, test, status=2).stderr
    zeroed = old_run("--job=test", *flags, test, "--load_missing_parameter_strategy=zero")
    assert json.loads(zeroed.stdout)["loss"] == pytest.approx(3 * trained["loss"], 1e-5)


def test_a_config_and_its_pass_name_each_other(line, data, tmp_path):
    saved, config = line.save(tmp_path), line.write(tmp_path, {}, save_dir=f"{tmp_path}/old", start_pass=1)
    expected = X @ line.values["w"] + line.values["h.wbias"]
    run("import", f"--config={config}", f"--output={tmp_path}/new")
    np.testing.assert_allclose(predictions(tmp_path / "new/model", data), expected, atol=1e-6)
    config.rename(saved / "copy")
    (saved / "path.txt").write_text("copy")
    tested = old_run("--job=test", f"--init_model_path={saved}", f"--test_data={data}", "--test_period=5")
    assert json.loads(tested.stdout)["loss"] == pytest.approx(((expected - [1, 0]) ** 2).sum() / 2, rel=1e-5)
    assert "--test_period means nothing to this job" in tested.stderr


def test_an_old_script_trains_goes_on_and_tests(line, data, tmp_path, out):
    (tmp_path / "flags").write_text(f"--config={line.write(tmp_path, {})}\n--save_dir={out}\n--dot_period=0\n")
    flags = f"--flagfile={tmp_path}/flags", f"--train_data={data}", "--nouse_gpu", "-local=1", "--log_period", "5"
    log = old_run(*flags, "--num_passes=2", "--test_period=0", "--config_args=").stderr
    assert log.count("no longer means anything") == 1
    last = json.loads(run("train", *flags, "--start_pass=2", "--num_passes=1", f"--test_data={data}").stdout)
    assert checkpoints(out) == ["pass-00000", "pass-00001", "pass-00002"]
    tested = old_run(*flags, "--job=test", "--test_pass=1", f"--test_data={data}").stdout.splitlines()
    assert len(tested) == 2
    assert json.loads(tested[1])["loss"] == last["loss"]
    assert "compute" in old_run(*flags, "--job=time").stdout
    assert " ok" in old_run(*flags, "--job=checkgrad").stdout
