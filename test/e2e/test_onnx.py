"""ONNX Runtime, fed by onnx_recipe.py, against `infer`."""

import csv
import json

import numpy as np
import onnx
import pytest
from harness import ROOT, contents, fields, run, train, write_tsv
from layer_cases import cases, layer, network
from layer_data import EMPTY_RECORD, TRAINING, UNSEEN, make_records, write_config
from onnx_recipe import Served

SAMPLES = {
    **dict.fromkeys(["logistic", "fm", "deepfm", "wide_deep", "dcn_v2", "dlrm"], "click_log_test.tsv"),
    **dict.fromkeys(["din", "mmoe", "two_tower"], "behaviour_log_test.tsv"),
    "adult": "census_test.csv",
    "lambdarank": "ranking_test.libsvm",
    "nce_ranker": "query_log_test.tsv",
    "text_classifier": "labelled_text_test.txt",
}
REFUSED = {"position", "conv", "gru", "lstm", "self_attention", "gated_graph"}


def read_records(path, data):
    lines = path.read_text().splitlines()
    if data["format"] == "LIBSVM":
        return [{"features": " ".join(w for w in line.split()[1:] if not w.startswith("qid:"))} for line in lines]
    if data["format"] == "SESSIONS":
        return [{"prefix": line} for line in lines]
    if data["format"] == "FASTTEXT":
        return [{"text": " ".join(w for w in line.split() if not w.startswith("__label__"))} for line in lines]
    return list(csv.DictReader(lines, data.get("columns"), delimiter="," if data["format"] == "CSV" else "\t"))


def export(model, output, *flags):
    run("export", f"--model={model}", "--format=onnx", f"--output={output}", *flags)
    onnx.checker.check_model(output / "model.onnx", full_check=True)
    return Served(output)


def printed(served, records):
    """Each record's numbers as `infer` lists them, without the steps that are padding."""
    slots = [served.slots(cells) for cells in records]
    lines = [[] for _ in records]
    for output, array in zip(served.session.get_outputs(), served.run(records)):
        for line, values, numbers in zip(lines, slots, array, strict=True):
            steps = len(values[output.shape[1].removesuffix(".length")]) if type(output.shape[1]) is str else None
            line += numbers[:steps].ravel().tolist()
    return lines


def assert_close(lines, expected):
    assert [len(line) for line in lines] == [len(line) for line in expected]
    np.testing.assert_allclose(np.concatenate(lines), np.concatenate(expected), rtol=0, atol=1e-5)


def compare(model, path, output, *flags):
    """Exports the model, and checks the file's records, in one batch and alone, and the examples."""
    served = export(model, output, f"--input={path}", *flags)
    records = read_records(path, served.features["data"])
    answers = run("infer", f"--model={model}", f"--input={path}", *flags).stdout.splitlines()
    expected = [[float(number) for number in line.split()] for line in answers]
    assert_close(printed(served, records), expected)
    assert_close([printed(served, [cells])[0] for cells in records[:8]], expected[:8])

    examples = [json.loads(line) for line in (output / "examples.jsonl").read_text().splitlines()]
    listed = [[-np.inf if x is None else x for scores in e["scores"].values() for x in scores] for e in examples]
    assert_close(listed, expected[:10])
    assert_close(printed(served, [example["cells"] for example in examples]), listed)
    for example in examples:
        for name, values in served.slots(example["cells"]).items():
            if "keys" in example["slots"][name]:
                assert example["slots"][name]["keys"] == [str(key) for key, _ in values]
            else:
                assert example["slots"][name]["floats"] == pytest.approx(values, abs=1e-5)
    return served, records


def compare_best(model, path, output, k):
    served = export(model, output, f"--top_k={k}", f"--input={path}")
    scores, rows = served.run(read_records(path, served.features["data"]))
    lines = fields(run("infer", f"--model={model}", f"--input={path}", f"--top_k={k}").stdout)
    assert_close(scores.tolist(), [[float(score) for score in line[1::2]] for line in lines])
    names = served.names[served.features["outputs"][1]["map"]]
    # Rounding may swap two classes that are all but tied.
    assert (np.vectorize(names.get)(rows) == np.array(lines)[:, ::2]).mean() > 0.99
    example = json.loads((output / "examples.jsonl").read_text().splitlines()[0])
    assert [names[row] for row in example["rows"]] == lines[0][::2]


@pytest.mark.parametrize("name", SAMPLES)
def test_shipped_model(name, out, tmp_path):
    train(ROOT / f"configs/{name}.pbtxt", out, "--num_passes=1", "--test_data=", "--set", "optimizer.batch_size=64")
    path = ROOT / "configs/samples" / SAMPLES[name]
    served, records = compare(out, path, tmp_path / "served")
    assert np.ptp(np.nan_to_num(served.run(records)[0][:, 0], neginf=-20)) > 0.01
    if name in ("nce_ranker", "text_classifier"):
        compare_best(out, path, tmp_path / "best", 3)
    if name == "two_tower":
        tower, _ = compare(out, path, tmp_path / "tower", "--output_layer=user_vector")
        assert [port.name for port in tower.session.get_inputs()] == ["user", "history"]


def more_cases():
    nce = {"label": "tags", "negatives": 2}
    renamed = {"weights": [{"suffix": "weight", "name": "shared"}]}
    return {
        "nce_cosine": [layer("nce", "v", cosine_scale=3, **nce)],
        "nce_sigmoid": [layer("nce", "v", loss="SIGMOID_NCE", group_size=1, bias=False, **nce)],
        "odd_settings": [
            layer("fc", "v", "first", size=5) | renamed,
            layer("fc", "first", "second", size=5) | renamed,
            layer("dropout", "second", "user", rate=0.25, scale_in_testing=True),
            layer("embedding", "user", "again", size=5, table="items") | {"init": {"uniform": 0.5}},
            layer("add", "user again u", bias=True),
        ],
    }


@pytest.mark.parametrize("case", [*cases(5), *more_cases()])
def test_layer(case, out, tmp_path):
    layers = network(case, 5, more_cases())
    write_tsv(tmp_path / "train.tsv", make_records(TRAINING))
    train(write_config(tmp_path, layers, {"dense": len(case) % 2}), out)
    flags = [] if case == "several_losses" else ["--output_layer=out"]
    if any(config.keys() & REFUSED for config in layers):
        assert '"out" (' in run("export", f"--model={out}", "--format=onnx", *flags, status=2).stderr
        return
    path = write_tsv(tmp_path / "test.tsv", make_records(TRAINING + UNSEEN))
    served, records = compare(out, path, tmp_path / "served", *flags)
    # A batch of no records.
    feed = served.inputs(records[EMPTY_RECORD])
    assert all(len(array) == 0 for array in served.session.run(None, {name: x[:0] for name, x in feed.items()}))
    if case.startswith(("nce", "softmax", "multi_label")):
        compare_best(out, path, tmp_path / "best", 50)


def test_every_kind_of_slot(out, tmp_path):
    text = {"lowercase": True, "split_punctuation": True, "end_token": True, "word_ngrams": 3, "max_length": 3}
    ids = {
        "plain": {"column": ["a"], "ids": {}},
        "last": {"column": ["list"], "ids": {"separator": ",", "max_length": 2, "padding": 0}},
        "folded": {"column": ["a", "b"], "ids": {"per_column": True, "hash_buckets": 7, "verbatim": True}},
        "weighed": {"column": ["list"], "ids": {"separator": ",", "weight_column": "factors"}},
        "ranges": {"column": ["x", "y"], "buckets": {"count": 3}},
        "bounded": {"column": ["x"], "buckets": {"boundaries": [0.1, 2]}},
        "crossed": {"cross": {"input": ["weighed", "ranges", "plain"], "hash_buckets": 11}},
        "words": {"column": ["text"], "text": text | {"max_char_ngram": 3, "min_char_ngram": 1, "hash_buckets": 50}},
        "characters": {"column": ["text"], "text": {"split_characters": True, "word_ngrams": 2}},
    }
    floats = {
        "scaled": {"column": ["x", "y"], "floats": {"log1p": True, "standardize": True}},
        "filled": {"column": ["pair"], "floats": {"size": 2, "missing": 3, "standardize": True}},
    }
    slots = [{"name": [name], **slot} for name, slot in (ids | floats | {"click": {"label": {}}}).items()]
    layers = [
        layer("embedding", " ".join(ids), "fields", size=2, pool="SQRT"),
        layer("concat", " ".join(["fields", *floats]), "all"),
        layer("fc", "all", "score", size=1),
        layer("logistic", "score", label="click"),
    ]
    lines = [
        "click|a|b|list|factors|x|y|pair|text",
        "1|7.0|7|1,0,2,3|1,2,3,4|0.1|-1|1 2|Hello, 世界 again",
        "0|007|书|['x', 5]|[0.5, -1]|NA|4||12 of us",
        "1|18446744073709551615|18446744073709551616|||2|2.5|[3, 4]|",
        "0|||x|2|9||5,6|a",
    ]
    (tmp_path / "train.tsv").write_text("\n".join(lines).replace("|", "\t"))
    config = {"data": {"train_files": ["train.tsv"], "slots": slots}, "model": {"layers": layers}}
    (tmp_path / "model.json").write_text(json.dumps(config | {"optimizer": {"learning_rate": 0.1, "sgd": {}}}))
    train(tmp_path / "model.json", out)
    compare(out, tmp_path / "train.tsv", tmp_path / "served", "--output_layer=all")


def test_a_session_is_split_as_its_format_says(out, tmp_path):
    path = tmp_path / "sessions.txt"
    path.write_text("1 2 3 4\nbook 2\n")
    slots = [{"name": ["prefix"], "ids": {"max_length": 3}}, {"name": ["next"], "ids": {}}]
    layers = [layer("embedding", "prefix", "clicks", size=2), layer("softmax", "clicks", label="next")]
    config = {"data": {"format": "SESSIONS", "train_files": [path.name], "slots": slots}, "model": {"layers": layers}}
    (tmp_path / "model.json").write_text(json.dumps(config | {"optimizer": {"learning_rate": 0.1, "sgd": {}}}))
    train(tmp_path / "model.json", out)
    compare(out, path, tmp_path / "served")


def test_one_message_names_every_layer_that_cannot_be_exported(out, tmp_path):
    layers = network("gru", 2)
    layers[1:1] = [layer("conv", "s", "windows", size=2)]
    layers[2]["input"] = ["windows"]
    write_tsv(tmp_path / "train.tsv", make_records(TRAINING))
    train(write_config(tmp_path, layers, {}), out)
    message = run("export", f"--model={out}", "--format=onnx", f"--output={tmp_path}/served", status=2).stderr
    assert '\n  "windows" (conv)\n  "out" (gru)\nServe' in message and not list(tmp_path.glob("served*"))


def test_records_are_copied_only_on_request_and_only_the_columns_that_are_read(click_model, tmp_path):
    flags = ["export", f"--model={click_model}", "--format=onnx"]
    text = 'user\tad\tprice\temail\n3\t"two\nlines"\t1\tprivate\n' + "4\tad5\t2.125\tprivate\n" * 20
    run(*flags, f"--output={tmp_path}/bare/", stdin=text)
    run(*flags, f"--output={tmp_path}/full", "--input=-", stdin=text)
    bare, full = contents(tmp_path / "bare"), contents(tmp_path / "full")
    examples = full.pop("examples.jsonl").splitlines()
    assert bare == full and not any(str(click_model.parent).encode() in data for data in bare.values())
    assert [json.loads(line)["cells"] for line in examples] == [{"user": "4", "ad": "ad5", "price": "2.125"}] * 10


def test_mistakes_are_refused_and_leave_nothing(click_model, tmp_path):
    flags, output = ["export", f"--model={click_model}", "--format=onnx"], f"--output={tmp_path}/served"
    for mistake, message in [
        ([], "Give --output a new directory"),
        ([f"--output={tmp_path}"], "exists"),
        ([output, "--table=user"], "--table does not apply"),
        ([output, "--format=tsv", "--top_k=3"], "--top_k does not apply"),
        ([output, "--top_k=3"], "--top_k needs a softmax"),
        ([output, "--input=-"], "no record"),
    ]:
        assert message in run(*flags, *mistake, stdin="user\tad\tprice\n", status=2).stderr
    assert not list(tmp_path.iterdir())
