"""Running the program, and small generated workloads for it."""

import functools
import json
import math
import os
import random
import re
import subprocess
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("PADDLE_TRAINER", ROOT / "build/bin/paddle_trainer")).resolve()
EVERY_KERNEL = ROOT / "test/gpu/every_kernel.pbtxt"
SHIPPED_CONFIGS = sorted((ROOT / "configs").glob("*.pbtxt"))
UNTHREADED = {"init", "make_sessions", "completion"}

CLICK_CONFIG = """
data {
  train_files: "train.tsv"
  test_files: "test.tsv"
  slots { name: "click" label {} }
  slots { name: ["user", "ad"] ids {} }
  slots { name: "price" floats { standardize: true } }
}
model {
  layers { name: "embed" input: ["user", "ad"] embedding { size: 8 } }
  layers { name: "hidden" input: ["embed", "price"] fc { size: 16 activation: RELU } }
  layers { name: "thinned" input: "hidden" dropout { rate: 0.1 } }
  layers { name: "logit" input: "thinned" fc { size: 1 } }
  layers { name: "ctr" input: "logit" logistic { label: "click" } }
  metrics { input: "ctr" auc {} }
}
optimizer { batch_size: 50 learning_rate: 0.01 adam {} tables { learning_rate: 0.1 adagrad {} } }
"""

RANKER_CONFIG = """
data {
  train_files: "train.tsv"
  test_files: "test.tsv"
  slots { name: ["query", "book"] ids {} }
}
model {
  layers { name: "embed" input: "query" embedding { size: 8 } }
  layers { name: "books" input: "embed" nce { label: "book" negatives: 8 } }
  metrics { input: "books" recall { k: 3 } }
}
optimizer { batch_size: 50 learning_rate: 0.3 adagrad {} }
"""


def command(*arguments):
    """The command line, on one thread unless the arguments say otherwise."""
    words = [str(argument) for argument in arguments]
    threads = ["--trainer_count=1"] if words and not words[0].startswith("-") and words[0] not in UNTHREADED else []
    return [str(BINARY), *words[:1], *threads, *words[1:]]


def run(*arguments, status=0, stdin="", **options):
    """Runs to the end, and checks the exit status."""
    result = subprocess.run(command(*arguments), input=stdin, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == status, result.stderr
    return result


def strict_gpus(count):
    """The options of a process whose GPUs are that many strict test devices."""
    return {"env": os.environ | {"PADDLE_STRICT_GPUS": str(count)}}


def train(config, save_dir, *arguments, **options):
    return run("train", f"--config={config}", f"--save_dir={save_dir}", *arguments, **options)


@functools.cache
def commands_and_flags():
    """By command, the flags that --help lists."""
    names = re.findall(r"^  (\w+)  ", run("--help").stdout.split("Subcommands:")[1], re.MULTILINE)
    return {
        name: {"--flagfile", *re.findall(r"^  (?:-h,)?(--\w+)", run(name, "--help").stdout, re.M)} for name in names
    }


def fields(text):
    return [line.split("\t") for line in text.splitlines()]


def write_tsv(path, records):
    """A record is its cells by column: numbers, arrays, or ids with weights as a dict or a list of pairs."""

    def text(cell):
        items = cell.items() if isinstance(cell, dict) else cell if isinstance(cell, list) else np.ravel(cell)
        return " ".join("{}:{}".format(*item) if isinstance(item, tuple) else str(item) for item in items)

    lines = [records[0].keys(), *(map(text, record.values()) for record in records)]
    path.write_text("".join("\t".join(line) + "\n" for line in lines))
    return path


def reports(save_dir):
    return [json.loads(line) for line in (save_dir / "metrics.jsonl").read_text().splitlines()]


def checkpoints(save_dir):
    return sorted(path.name for path in save_dir.iterdir() if path.is_dir())


def contents(directory):
    """The bytes of every file under a directory, by name."""
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def load_weights(model, part="file"):
    """By name: a plain weight's matrix, or a table weight's rows by key. `part` may be "optimizer_file"."""
    manifest = json.loads((model / "manifest.json").read_text())
    weights = {}
    for shard in manifest["shards"]:
        keys, tensors = load_file(model / shard["file"]), load_file(model / shard[part])
        for weight in (weight for weight in manifest["weights"] if weight["name"] in tensors):
            values = tensors[weight["name"]]
            if "table" in weight:
                weights.setdefault(weight["name"], {}).update(zip(keys[weight["table"] + "/keys"].tolist(), values))
            else:
                weights[weight["name"]] = values
    return weights


def assert_same_model(model, reference, tolerance=0, absolute=None):
    """Every row of every weight, and its optimizer state. `tolerance` is relative, and by default absolute too."""
    atol = tolerance if absolute is None else absolute
    for part in ["file", "optimizer_file"]:
        ours, theirs = load_weights(model, part), load_weights(reference, part)
        assert ours and ours.keys() == theirs.keys()
        for name, expected in theirs.items():
            actual = ours[name]
            if isinstance(expected, dict):
                assert actual.keys() == expected.keys(), name
                actual, expected = [actual[key] for key in expected], list(expected.values())
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=atol, err_msg=name)


def auc(labels, scores):
    labels, scores = np.asarray(labels, float), np.asarray(scores, float)
    gaps = scores[labels == 1][:, None] - scores[labels == 0][None, :]
    return ((gaps > 0).sum() + (gaps == 0).sum() / 2) / gaps.size


def click_log(rows, seed, users=range(60)):
    """Clicks depend on the user, the ad and the price."""
    draw = random.Random(seed)
    lines = ["click\tuser\tad\tprice"]
    for _ in range(rows):
        user, ad, price = draw.choice(users), draw.randrange(30), draw.uniform(1, 9)
        logit = 2 * math.sin(user) + 2 * math.cos(3 * ad) - (price - 5) / 3
        lines.append(f"{int(draw.random() < 1 / (1 + math.exp(-logit)))}\t{user}\tad{ad}\t{price:.2f}")
    return "\n".join(lines) + "\n"


def query_log(rows, seed, queries=range(20)):
    """Each query leads to two books of its own."""
    draw = random.Random(seed)
    chosen = (draw.choice(queries) for _ in range(rows))
    return "query\tbook\n" + "".join(f"q{query}\t书 {2 * query + draw.randrange(2)}\n" for query in chosen)


def write_workload(folder, config, make_log):
    """Writes 2,000 training records, 500 test records and a config that reads them, and returns the config's path."""
    folder.mkdir(exist_ok=True)
    (folder / "train.tsv").write_text(make_log(2000, 1))
    (folder / "test.tsv").write_text(make_log(500, 2))
    (folder / "model.pbtxt").write_text(config)
    return folder / "model.pbtxt"
