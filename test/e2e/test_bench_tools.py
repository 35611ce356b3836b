"""The benchmark's own scoring, against values worked out on paper, its rows, and the samples' generators."""

import json
import math
import runpy
import subprocess
import sys

import pytest
from harness import BINARY, ROOT, SHIPPED_CONFIGS

QUALITY = runpy.run_path(str(ROOT / "tools/bench/quality.py"))
FORMATS = runpy.run_path(str(ROOT / "tools/bench/formats.py"))["FORMATS"]


def bench(folder, *arguments):
    flags = [f"--python={sys.executable}", f"--trainer={BINARY}", f"--data-dir={folder}", "--no-peer", "--threads=1"]
    return subprocess.run([ROOT / "tools/bench/run", *flags, *arguments], capture_output=True, text=True)


def test_auc_counts_a_tie_as_half():
    # Of six pairs, the top positive wins three, and the other wins one and ties one.
    assert QUALITY["auc"]([1, 0, 1, 0, 0], [0.9, 0.8, 0.5, 0.5, 0.1]) == {"auc": 4.5 / 6}


def test_recall_and_mrr_stop_at_k():
    best = [["a", "x", "y"], ["x", "b", "y"], ["x", "y", "c"], []]
    assert QUALITY["recall_and_mrr"](["a", "b", "c", "d"], best, 2) == {"recall@2": 2 / 4, "mrr@2": 1.5 / 4}


def test_ndcg_shares_tied_gains_and_leaves_out_queries_with_nothing_relevant():
    second = 1 / math.log2(3)
    ranked, tied = (1 + 0 * second) / (3 + 1 * second), 0.5 + 0.5 * second
    result = QUALITY["ndcg"]([2, 0, 1, 0, 0, 1, 0], [1, 2, 3, 1, 2, 5, 5], [3, 2, 2], 2)
    assert result == {"ndcg@2": pytest.approx((ranked + tied) / 2)}


def test_missing_or_nan_predictions_are_not_scored():
    with pytest.raises(ValueError, match="longer"):
        QUALITY["auc"]([1, 0], [0.5])
    with pytest.raises(ValueError, match="NaN"):
        QUALITY["auc"]([1, 0], [0.5, math.nan])


def test_the_shipped_samples_are_what_the_generators_write(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools/bench/generate", "samples", tmp_path], check=True)
    files = list(tmp_path.iterdir())
    assert len(files) >= 16
    assert [
        file.name for file in files if file.read_bytes() != (ROOT / "configs/samples" / file.name).read_bytes()
    ] == []


def test_a_row_takes_the_fastest_peer_that_runs_and_scores_once(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/bench")
    from runner import BenchError, Result
    from table import Effort, Row, measured

    def side(*times):
        runs = iter(times)
        return lambda effort: Result(t := next(runs), 10 * t, {"auc": 0.5} if effort is Effort.SCORED else {})

    def broken(_):
        raise BenchError("not installed")

    row = Row(side(1, 2, 4), {"slow": side(9), "absent": broken, "fast": side(5, 6, 6, 8)}, "2x")
    assert measured("name", row, 3, with_peer=True, with_quality=True) == (
        "| name | fast (did not run: absent) | 3.00x | 2x | 2 (1-4) | 40 | auc 0.5 | 6 (6-8) | 60 | auc 0.5 |"
    )


def test_every_shipped_config_has_rows(tmp_path):
    rows = set(bench(tmp_path, "--list", "*").stdout.split())
    for config in (file.stem for file in SHIPPED_CONFIGS):
        assert {f"train.{config}", f"long.{config}"} & rows, config
        assert {f"test.{config}", f"infer.{config}"} <= rows
    assert bench(tmp_path, "no_such_row").returncode == 2


def test_rows_run_without_the_peers(tmp_path):
    rows = ["train.logistic", "infer.logistic", "cores.din", "format.csv_zstd", "checkpoint.save", "export.table"]
    result = bench(tmp_path, *rows, "--scale=0.005", "--repeats=1")
    assert result.returncode == 0, result.stderr
    cells = [line.strip("| ").split(" | ") for line in result.stdout.splitlines()[2:]]
    assert [row[0] for row in cells] == rows
    assert [row[1] for row in cells] == ["-", "-", "one core", "`zstd -dc`", "write and sync", "write and sync"]
    assert float(cells[0][6].removeprefix("auc ")) > 0.6


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_read_whole(name, tmp_path):
    form, records = FORMATS[name], [(row % 2, [2**32 - 2 - 1000 * k - row % 3 for k in range(26)]) for row in range(30)]
    (tmp_path / "data").write_bytes(form.header + b"".join(form.record(*record) for record in records))
    (tmp_path / "config.pbtxt").write_text(form.config(name))
    flags = ["--config=config.pbtxt", "--train_data=data", *["--set=data.context.subsample=0"] * (name == "TEXT")]
    report = subprocess.run([BINARY, "train", *flags], cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout
    assert json.loads(report)["samples"] == 30 * {"TEXT": 26, "SESSIONS": 4}.get(name, 1)
