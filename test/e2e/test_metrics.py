"""What `test` reports, against each metric's definition."""

import json
import random

import numpy as np
import pytest
from harness import click_log, fields, run, train

AT_K = ["recall", "precision", "mrr", "ndcg"]


def at_k(kind, grades, k, missed=0):
    """`grades` are in ranked order. `missed` more answers of grade 1 could not be ranked."""
    hits = [place for place, grade in enumerate(grades[:k], 1) if grade > 0]
    ideal = sorted(grades + [1] * missed, reverse=True)
    dcg, best = (sum((2**g - 1) / np.log2(place + 1) for place, g in enumerate(x[:k], 1)) for x in (grades, ideal))
    return {
        "recall": len(hits) / np.count_nonzero(ideal),
        "precision": len(hits) / k,
        "mrr": 1 / hits[0] if hits else 0,
        "ndcg": dcg / best,
    }[kind]


def weighted_auc(labels, scores, weights):
    pairs = np.outer(weights * labels, weights * (1 - labels))
    return (pairs * (np.sign(scores[:, None] - scores[None, :]) + 1) / 2).sum() / pairs.sum()


def scored(folder, rows, layers, metrics, *query, unseen=()):
    """Trains on the rows, and returns what `test` and `infer` print for them and the unseen ones."""
    for name, records in {"train.tsv": rows, "test.tsv": [*rows, *unseen]}.items():
        lines = [["query", "weight", "id", "label", "tags"], *records]
        (folder / name).write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    (folder / "model.pbtxt").write_text(f"""
        data {{
          train_files: "train.tsv" group_column: "query" weight_column: "weight"
          slots {{ name: ["id", "tags"] ids {{}} }} slots {{ name: "label" label {{}} }}
        }}
        model {{ {layers} {" ".join(f"metrics {{ {metric} }}" for metric in metrics)} }}
        optimizer {{ batch_size: 32 learning_rate: 0.05 }}""")
    train(folder / "model.pbtxt", folder / "out")
    tested = run("test", f"--model={folder}/out", f"--test_data={folder}/test.tsv")
    inferred = run("infer", f"--model={folder}/out", f"--input={folder}/test.tsv", *query)
    return json.loads(tested.stdout), fields(inferred.stdout)


def make_rows(grades):
    """Queries of 1 to 9 rows. There are few ids, so many scores tie."""
    draw = random.Random(1)
    rows = []
    for query in range(60):
        weight = draw.choice([0, 0.5, 1, 3])
        for _ in range(draw.randint(1, 9)):
            key = draw.randrange(12)
            tags = [(key + draw.randrange(6)) % 15 for _ in range(draw.randrange(4))]
            rows.append((query, weight, key, draw.choice(grades[: 2 + key]), tags))
    return rows


def columns(rows):
    return (np.array([row[i] for row in rows]) for i in (0, 1, 3))


SCORE = 'layers { name: "score" input: "id" embedding { size: 1 } init { normal: 1 } } '


def test_metrics_of_probabilities(tmp_path):
    rows = make_rows([0, 0, 1, 0, 1, 1, 1])
    layers = SCORE + 'layers { name: "out" input: "score" logistic { label: "label" } }'
    names = ["auc", "log_loss", "accuracy", "rmse", "grouped_auc"]
    tested, lines = scored(tmp_path, rows, layers, [f"{name} {{}}" for name in names])
    (queries, weights, y), p = columns(rows), np.array(lines, float)[:, 0]
    groups = [own for query in set(queries) if 0 < y[own := queries == query].mean() < 1 and weights[own].any()]
    areas = [weighted_auc(y[own], p[own], weights[own]) for own in groups]
    expected = {
        "auc": weighted_auc(y, p, weights),
        "log_loss": np.average(-np.log(np.where(y, p, 1 - p)), weights=weights),
        "accuracy": np.average((p > 0.5) == y, weights=weights),
        "rmse": np.sqrt(np.average((p - y) ** 2, weights=weights)),
        "grouped_auc": np.average(areas, weights=[weights[own].sum() for own in groups]),
    }
    assert {name: tested[name] for name in names} == pytest.approx(expected, abs=1e-5)


def test_metrics_of_queries(tmp_path):
    rows = make_rows([0, 0, 0, 1, 0, 2, 0, 3, 1, 4])
    layers = SCORE + 'layers { name: "out" input: "score" squared { label: "label" } }'
    metrics = [f"{kind} {{ k: {k} }}" for kind in AT_K for k in (1, 4)]
    tested, lines = scored(tmp_path, rows, layers, [*metrics, 'name: "error" rmse {}'])
    (queries, weights, grades), scores = columns(rows), np.array(lines, float)[:, 0]
    assert tested["error"] == pytest.approx(np.sqrt(np.average((scores - grades) ** 2, weights=weights)), abs=1e-5)
    groups = [own for query in set(queries) if grades[own := queries == query].any()]
    # Ties put the worse row first.
    rankings = [[grade for _, grade in sorted(zip(-scores[own], grades[own]))] for own in groups]
    for kind in AT_K:
        for k in (1, 4):
            values = [at_k(kind, ranking, k) for ranking in rankings]
            expected = np.average(values, weights=[weights[own][0] for own in groups])
            assert tested[f"{kind}@{k}"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("loss", ["softmax", "multi_label", "nce"])
def test_metrics_of_classes(loss, tmp_path):
    rows, unseen = make_rows([0, 1]), [(99, 2, 3, 0, [77]), (99, 2, 4, 0, [5, 78, 79, 78])]
    layers = f"""layers {{ name: "vector" input: "id" embedding {{ size: 4 }} }}
                 layers {{ name: "out" input: "vector" {loss} {{ label: "tags" }} }}"""
    metrics = [f"{kind} {{ k: {k} }}" for kind in AT_K for k in (2, 20)]
    tested, lines = scored(tmp_path, rows, layers, [*metrics, "accuracy {}"], "--top_k=20", unseen=unseen)
    answered = [(row[1], set(map(str, row[4])), line[::2]) for row, line in zip(rows + unseen, lines) if row[4]]
    assert all(len(names) == 15 for *_, names in answered)

    def mean(kind, k):
        values = [at_k(kind, [n in tags for n in names], k, len(tags - set(names))) for _, tags, names in answered]
        return np.average(values, weights=[weight for weight, *_ in answered])

    assert tested["accuracy"] == pytest.approx(mean("precision", 1), abs=1e-5)
    for kind in AT_K:
        for k in (2, 20):
            assert tested[f"{kind}@{k}"] == pytest.approx(mean(kind, k), abs=1e-5)


def test_measures_of_sequences_count_a_weighted_example_as_that_many_copies(tmp_path):
    kinds = ["SEQUENCE_ERROR_RATE", "SEQUENCE_AUC", "SEQUENCE_NDCG", "CHUNK_F1"]
    rows = [("2 0 0", "1 0 0", 3), ("0 1 1", "1 0 1", 1), ("1 0", "0 1", 2), ("0 0 1", "1 1 0", 0)]
    for name, records in {"weighted": rows, "copied": [(s, t, 1) for s, t, n in rows for _ in range(n)]}.items():
        lines = "".join(f"{scores}\t{tags}\t{weight}\t1\n" for scores, tags, weight in records)
        (tmp_path / f"{name}.tsv").write_text("scores\ttags\tweight\ty\n" + lines)
    metrics = " ".join(f'metrics {{ measure {{ input: ["scores", "tags"] type: {k} }} }}' for k in kinds)
    metrics = metrics.replace("CHUNK_F1", "CHUNK_F1 chunk_types: 2")
    (tmp_path / "model.pbtxt").write_text(f"""
        data {{
          train_files: "weighted.tsv" weight_column: "weight"
          slots {{ name: ["scores", "tags"] floats {{ sequence: true }} }} slots {{ name: "y" label {{}} }}
        }}
        model {{
          layers {{ name: "mean" input: "scores" pool {{}} }} layers {{ name: "z" input: "mean" fc {{ size: 1 }} }}
          layers {{ name: "out" input: "z" squared {{ label: "y" }} }} {metrics}
        }}""")
    train(tmp_path / "model.pbtxt", tmp_path / "out")

    def measured(name):
        tested = json.loads(run("test", f"--model={tmp_path}/out", f"--test_data={tmp_path}/{name}.tsv").stdout)
        return {kind: tested[kind.lower()] for kind in kinds}

    assert measured("weighted") == pytest.approx(measured("copied"))
    assert measured("weighted")["SEQUENCE_ERROR_RATE"] == pytest.approx(3 / 6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("type: AUC k: 2", "`k` does not apply to a measure of type AUC"),
        ("type: AUC positive: 1", "`positive` does not apply"),
        ("type: SEQUENCE_AUC threshold: 0.3", "`threshold` does not apply"),
        ("type: F1 chunk_types: 2", "`chunk_types` does not apply"),
        ('type: SEQUENCE_NDCG input: "x"', "does not weigh rows"),
        ('type: CHUNK_F1 chunk_types: 2 input: "x"', "does not weigh rows"),
    ],
)
def test_a_setting_that_a_measure_does_not_read_is_refused(tmp_path, settings, message):
    (tmp_path / "rows.tsv").write_text("x\ty\n1\t1\n")
    (tmp_path / "model.pbtxt").write_text(f"""
        data {{ train_files: "rows.tsv" slots {{ name: "x" floats {{}} }} slots {{ name: "y" label {{}} }} }}
        model {{
          layers {{ name: "z" input: "x" fc {{ size: 1 }} }}
          layers {{ name: "out" input: "z" squared {{ label: "y" }} }}
          metrics {{ measure {{ input: ["z", "x"] {settings} }} }}
        }}""")
    for command in ("check", "train"):
        stderr = run(command, "--config=model.pbtxt", cwd=tmp_path, status=2).stderr
        assert "model.pbtxt:6" in stderr
        assert message in stderr


def test_data_without_any_label_is_refused(ranker_model):
    def test(rows, status):
        return run("test", f"--model={ranker_model}", "--test_data=-", stdin="query\tbook\n" + rows, status=status)

    assert 'no labels: those of layer "books" are empty in all 2 examples' in test("q1\t\nq2\t\n", 2).stderr
    assert json.loads(test("q1\t\nq2\tnew\n", 0).stdout)["recall@3"] == 0


def test_threads_that_take_whole_batches_report_what_one_does(click_model, tmp_path):
    # Several windows for three threads.
    data = tmp_path / "many.tsv"
    header, records = click_log(3001, 7).split("\n", 1)
    data.write_text(f"{header}\n{records * 70}")
    flags = "test", f"--model={click_model}", f"--test_data={data}"
    alone, together, again = (json.loads(run(*flags, f"--trainer_count={count}").stdout) for count in (1, 3, 3))
    assert alone["examples"] == 3001 * 70
    assert together == again == pytest.approx(alone, rel=1e-7)


def test_a_batch_that_fails_does_not_hold_up_the_threads_behind_it(tmp_path):
    slots = [{"name": ["x"], "floats": {}}, {"name": ["y"], "label": {}}]
    layers = [
        {"name": "z", "input": ["x"], "fc": {"size": 1}},
        {"name": "out", "input": ["z"], "squared": {"label": "y"}},
    ]
    config, data = tmp_path / "model.json", tmp_path / "data.tsv"
    settings = {"data": {"slots": slots}, "model": {"layers": layers}, "optimizer": {"batch_size": 10, "sgd": {}}}
    config.write_text(json.dumps(settings))
    data.write_text("x\ty\n" + "1\t1\n" * 200)
    train(config, tmp_path / "out", f"--train_data={data}")
    data.write_text(data.read_text() + "1e30\t1\n" + "1\t1\n" * 2000)
    result = run("test", f"--model={tmp_path / 'out'}", f"--test_data={data}", "--trainer_count=3", status=1)
    assert "the loss is not finite" in result.stderr
