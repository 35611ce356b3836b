"""Every shipped config runs as it stands, learns its sample, and scores through `infer` as it does in `test`."""

import csv
import json
import runpy
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import ROOT, SHIPPED_CONFIGS, fields, run, train

quality = SimpleNamespace(**runpy.run_path(str(ROOT / "tools/bench/quality.py")))


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="," if path.suffix == ".csv" else "\t"))


def scores(lines, column=0):
    return [float(line[column]) for line in lines]


def clicks(path, infer):
    return quality.auc(scores(fields(path.read_text())), scores(infer(f"--input={path}")))


def census(path, infer):
    return quality.auc([float(row["label"]) for row in table(path)], scores(infer(f"--input={path}")))


def behaviour(path, infer):
    lines = infer(f"--input={path}")
    tasks = {"auc": "click"} if len(lines[0]) == 1 else {"click.auc": "click", "purchase.auc": "purchase"}
    return {
        metric: quality.auc([float(row[label]) for row in table(path)], scores(lines, column))["auc"]
        for column, (metric, label) in enumerate(tasks.items())
    }


def queries(path, infer):
    best = [line[::2] for line in infer(f"--input={path}", "--top_k=20")]
    return {"recall@20": quality.recall_and_mrr([row["book"] for row in table(path)], best, 20)["recall@20"]}


def sessions(path, infer):
    examples = [
        line.split()[: end + 1] for line in path.read_text().splitlines() for end in range(1, len(line.split()))
    ]
    lines = infer("--top_k=20", stdin="".join(" ".join(example[:-1]) + "\n" for example in examples))
    return quality.recall_and_mrr([example[-1] for example in examples], [line[::2] for line in lines], 20)


def tagged(path, infer):
    tags = [{word for word in line.split() if word.startswith("__label__")} for line in path.read_text().splitlines()]
    return quality.precision_at_1(tags, [line[0] for line in infer(f"--input={path}", "--top_k=1")])


def ranking(path, infer):
    rows = [line.split() for line in path.read_text().splitlines()]
    sizes = [len(list(group)) for _, group in groupby(row[1] for row in rows)]
    return quality.ndcg(scores(rows), scores(infer(f"--input={path}")), sizes, 10)


def contexts(path, infer):
    lines = [line.split() for line in path.read_text().splitlines()]
    words = sorted({word for line in lines for word in line})
    best = {word: set(line[::2]) for word, line in zip(words, infer("--top_k=10", stdin="\n".join(words) + "\n"))}
    examples = [
        (word, {*line[max(i - 5, 0) : i], *line[i + 1 : i + 6]}) for line in lines for i, word in enumerate(line)
    ]
    return {"recall@10": sum(len(best[word] & around) / len(around) for word, around in examples) / len(examples)}


# With these, a text's contexts are not random.
WHOLE_CONTEXTS = ["--set=data.context.subsample=0", "--set=data.context.dynamic_window=false"]

# By sample: its metrics from what `infer` prints, and the least that training must add to each.
SAMPLES = {
    "click_log": (clicks, 0.15),
    "census": (census, 0.2),
    "behaviour_log": (behaviour, 0.08),
    "query_log": (queries, 0.1),
    "sessions": (sessions, 0.1),
    "corpus": (contexts, 0.05),
    "labelled_text": (tagged, 0.5),
    "ranking": (ranking, 0.1),
}


@pytest.mark.parametrize("config", SHIPPED_CONFIGS, ids=lambda path: path.stem)
def test_config(config, tmp_path):
    sample = Path(
        json.loads(run("dump_config", f"--config={config}", "--format=json").stdout)["data"]["train_files"][0]
    )
    held_out = sample.with_stem(sample.stem + "_test")
    measure, least_gain = SAMPLES[sample.stem]

    def tested(name, *flags):
        train(config, tmp_path / name, *flags, *(WHOLE_CONTEXTS if measure is contexts else []))
        return json.loads(run("test", f"--model={tmp_path / name}", f"--test_data={held_out}").stdout)

    def infer(*flags, **options):
        return fields(run("infer", f"--model={tmp_path}/trained", *flags, **options).stdout)

    untrained = tested("untrained", "--num_passes=1", "--lr=0")
    # Smaller batches learn a sample in fewer passes.
    trained = tested("trained", f"--num_passes={1 if measure is sessions else 2}", "--set=optimizer.batch_size=50")
    for metric, value in measure(held_out, infer).items():
        assert trained[metric] == pytest.approx(value, abs=5e-4)
        assert trained[metric] > max(untrained[metric], 0.5 if metric.endswith("auc") else 0) + least_gain


@pytest.mark.parametrize("name", ["logistic", "fm", "wide_deep", "deepfm", "dcn_v2", "dlrm"])
def test_a_click_model_learns_its_sample_without_flags(name, out):
    result = json.loads(train(ROOT / f"configs/{name}.pbtxt", out).stdout)
    assert result["auc"] > 0.83 and result["log_loss"] < 0.58
