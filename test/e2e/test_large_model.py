"""Scoring a model whose tables do not fit in the process's memory."""

import json
import resource
import shutil
import subprocess

import pytest
from harness import command, fields, run, train

IDS = 150_000
LIMIT = 128 << 20
CONFIG = """
data { train_files: "train.tsv" slots { name: ["query", "book"] ids {} } }
model {
  layers { name: "embed" input: "query" embedding { size: 256 } init { normal: 1 } }
  layers { name: "books" input: "embed" nce { label: "book" negatives: 1 } init { normal: 1 } }
  metrics { input: "books" recall { k: 3 } }
}
optimizer { batch_size: 500 learning_rate: 0.01 sgd {} }
"""


def pairs(numbers):
    return "query\tbook\n" + "".join(f"q{number}\tb{number}\n" for number in numbers)


def limit_memory(limit=LIMIT):
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    (folder / "train.tsv").write_text(pairs(range(IDS)))
    (folder / "model.pbtxt").write_text(CONFIG)
    train(folder / "model.pbtxt", folder / "out")
    assert sum(file.stat().st_size for file in folder.glob("out/pass-00000/weights*")) > 2 * LIMIT
    yield folder / "out/pass-00000"
    shutil.rmtree(folder)


def test_pairs_get_the_same_scores_with_the_tables_on_disk(model):
    text = pairs(range(0, IDS + 1000, 5))
    limited = run("infer", f"--model={model}", stdin=text, preexec_fn=limit_memory)
    assert limited.stdout == run("infer", f"--model={model}", stdin=text).stdout
    assert len(set(limited.stdout.split())) > IDS / 6 and limited.stdout.count("-inf") == 200
    assert "query=0.7% book=0.7%" in limited.stderr


def test_classes_are_ranked_part_by_part(model):
    text = pairs([3, 140_000])
    best, expected = (
        fields(run("infer", f"--model={model}", "--top_k=4", stdin=text, preexec_fn=limit).stdout)
        for limit in (limit_memory, None)
    )
    assert [line[::2] for line in best] == [line[::2] for line in expected]
    tested, expected = (
        json.loads(run("test", f"--model={model}", "--test_data=-", stdin=text, preexec_fn=limit).stdout)
        for limit in (limit_memory, None)
    )
    assert tested == pytest.approx(expected)


def test_one_record_reads_a_sliver_of_the_model(model):
    arguments = ["/usr/bin/time", "--format=%M", *command("infer", f"--model={model}")]
    result = subprocess.run(arguments, input=pairs([7]), capture_output=True, text=True, check=True)
    assert int(result.stderr.split()[-1]) << 10 < LIMIT / 2


def test_long_answers_are_not_held_for_many_batches_at_once(tmp_path):
    # The text of 4,096 answers would take more than the limit.
    (tmp_path / "train.tsv").write_text(pairs(number % 3000 for number in range(4200)))
    softmax = CONFIG.replace("size: 256", "size: 4").replace(
        'nce { label: "book" negatives: 1', 'softmax { label: "book"'
    )
    (tmp_path / "model.pbtxt").write_text(softmax)
    train(tmp_path / "model.pbtxt", tmp_path / "out")
    arguments = command(
        "infer", f"--model={tmp_path / 'out'}", f"--input={tmp_path / 'train.tsv'}", "--trainer_count=2"
    )
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, preexec_fn=limit_memory) as process:
        assert [line.count(b"\t") for line in process.stdout] == [2999] * 4200
    assert process.returncode == 0


def test_threads_do_not_each_take_a_batch_that_needs_much_memory(tmp_path):
    # A batch's values take 80 MB, and so those of 16 would pass the limit.
    (tmp_path / "train.tsv").write_text(pairs(number % 3 for number in range(17000)))
    wide = 'layers { name: "wide" input: "embed" fc { size: 40000 } } layers { name: "books" input: "wide" softmax {'
    config = CONFIG.replace("size: 256", "size: 2").replace('layers { name: "books" input: "embed" nce {', wide)
    (tmp_path / "model.pbtxt").write_text(config.replace("negatives: 1 } init { normal: 1 }", "}"))
    train(tmp_path / "model.pbtxt", tmp_path / "out", "--train_data=-", stdin=pairs(range(3)))
    flags = f"--model={tmp_path / 'out'}", "--trainer_count=16"
    limited = {"preexec_fn": lambda: limit_memory(6 * LIMIT)}
    assert json.loads(run("test", *flags, f"--test_data={tmp_path}/train.tsv", **limited).stdout)["examples"] == 17000
    assert len(fields(run("infer", *flags, f"--input={tmp_path}/train.tsv", **limited).stdout)) == 17000
