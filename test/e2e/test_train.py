import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios

import pytest
from cluster_harness import COUNTING_CONFIG, counting_records, visits
from harness import ROOT, checkpoints, click_log, command, contents, reports, run, train


def test_train_learns_and_reports(clicks, out):
    result = train(clicks, out, "--num_passes=2", "--set", "log_period=20", "--set", "test_period=50")
    summary = json.loads(result.stdout)
    assert summary["model"] == str(out / "pass-00001")
    assert (summary["step"], summary["samples"], summary["examples"]) == (80, 4000, 500)
    assert summary["auc"] > 0.8
    assert checkpoints(out) == ["pass-00000", "pass-00001"]
    assert [(report["kind"], report["step"]) for report in reports(out)] == [
        *[("train", 20), ("train", 40), ("test", 40)],
        *[("test", 50), ("train", 60), ("train", 80), ("test", 80)],
    ]
    last_pass = [report["loss"] for report in reports(out) if report["kind"] == "train" and report["pass"] == 1]
    assert summary["train_loss"] == pytest.approx(sum(last_pass) / 2, rel=1e-5)
    assert re.search(r"Pass=1 Batch=20 samples=1000 AvgCost=0\.\d+ Eval: auc=0\.\d+\n", result.stderr)
    tested = json.loads(run("test", f"--model={out}", f"--test_data={clicks.parent}/test.tsv").stdout)
    assert tested == {name: summary[name] for name in ("examples", "loss", "auc")}


def test_evaluating_and_saving_do_not_change_the_weights(clicks, out, tmp_path):
    train(clicks, out, "--test_data=")
    train(clicks, tmp_path / "busy", "--set", "test_period=7", "--set", "checkpoint.steps=9")
    name = "pass-00000/weights.safetensors"
    assert (out / name).read_bytes() == (tmp_path / "busy" / name).read_bytes()


def test_save_directory_defaults_to_the_name_of_the_config(clicks, tmp_path):
    result = run("train", f"--config={clicks}", cwd=tmp_path)
    assert json.loads(result.stdout)["model"] == "output/model/pass-00000"
    assert (tmp_path / "output/model/pass-00000/manifest.json").exists()


def test_no_state_is_saved_twice(clicks, out):
    log = train(clicks, out, "--set", "checkpoint.steps=20").stderr
    assert re.findall(r"Saved \S+/(\S+)", log) == ["checkpoint-00000-000000020", "pass-00000"]
    assert checkpoints(out) == ["pass-00000"]


def test_training_from_a_pipe_equals_training_from_the_file(clicks, out, tmp_path):
    train(clicks, out, "--num_passes=2")
    train(clicks, tmp_path / "piped", "--num_passes=2", "--train_data=-", stdin=click_log(2000, 1))
    name = "pass-00001/weights.safetensors"
    assert (out / name).read_bytes() == (tmp_path / "piped" / name).read_bytes()


def test_holdout_is_tested_and_not_trained_on(clicks, out):
    summary = json.loads(train(clicks, out, "--test_data=", "--set", "data.holdout=0.2").stdout)
    assert summary["samples"] + summary["examples"] == 2000
    assert 300 < summary["examples"] < 500


def test_admission_and_expiry(tmp_path, out):
    # With one record in each step: id 1 comes five times, id 2 twice, and id 3 four times, but long before the end.
    ids = [3, 3, 3, 3, 2, *range(100, 110), 1, 1, 2, 1, 1, 1]
    (tmp_path / "train.tsv").write_text(counting_records(ids))
    config = tmp_path / "model.pbtxt"
    flags = ["--set=optimizer.batch_size=1", "--set=data.shuffle=false"]
    for name, settings, expected in [
        ("admit", "admit_after: 2", {1: 3, 2: 0, 3: 2}),
        ("both", "admit_after: 2 expire_after: 8", {1: 3}),
        ("expire", "expire_after: 8", {108: 1, 109: 1, 1: 5, 2: 1}),
    ]:
        config.write_text(COUNTING_CONFIG.replace("sum_loss", f'tables {{ name: "id" {settings} }} sum_loss'))
        train(config, out / name, *flags)
        assert visits(out / name / "pass-00000") == expected


def test_early_stopping_chooses_the_best_pass(clicks, out):
    (clicks.parent / "train.tsv").write_text(click_log(300, 1))
    flags = ["--num_passes=50", "--set", "early_stopping.patience=2", "--set", "checkpoint.keep_passes=1"]
    summary = json.loads(train(clicks, out, *flags).stdout)
    losses = [report["loss"] for report in reports(out) if report["kind"] == "test"]
    best = losses.index(min(losses))
    assert len(losses) == best + 3 < 50
    assert (summary["model"], summary["loss"]) == (str(out / f"pass-{best:05}"), losses[best])
    assert checkpoints(out) == [f"pass-{best:05}", f"pass-{best + 2:05}"]
    tested = run("test", f"--model={out}", f"--test_data={clicks.parent}/test.tsv")
    assert json.loads(tested.stdout)["loss"] == losses[best]
    again = train(clicks, out, *flags)
    assert "already finished" in again.stderr and json.loads(again.stdout) == summary


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "early_stopping.metric=acu"], 'no metric "acu". Did you mean "auc"?'),
        (["--set", "early_stopping.patience=1", "--test_data="], "early_stopping needs test data"),
        (["--set", "test_period=5", "--test_data="], "test_period needs test data"),
        (["--set", "num_passes=0"], "num_passes must be at least 1"),
        (["--set", "checkpoint.seconds=-1"], "seconds must be 0 or more"),
        (["--train_data=/no/such/*.tsv"], "/no/such/*.tsv"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused_before_anything_is_written(clicks, out, flags, message):
    assert message in train(clicks, out, *flags, status=2).stderr
    assert not out.exists()


def test_data_without_examples_is_refused(clicks, out):
    (clicks.parent / "train.tsv").write_text(click_log(0, 1))
    assert "no example" in train(clicks, out, status=2).stderr
    assert checkpoints(out) == []


def test_a_model_beyond_memory_is_refused_with_its_size(clicks, out):
    # 400 * 50,000 inputs by 50,000 outputs, of 4 bytes and with Adam's two moments.
    clicks.write_text(clicks.read_text().replace('["embed", "price"]', str(["embed"] * 200)))
    wide = ["--set", "model.layers[0].embedding.size=50000", "--set", "model.layers[1].fc.size=50000"]
    assert re.search(r'need 12\.0 TB.*"hidden.weight"', train(clicks, out, *wide, status=2).stderr)


def test_divergence_names_the_step_and_keeps_the_last_good_checkpoint(clicks, out):
    blow_up = ["--lr=1e30", "--set", "optimizer.sgd={}", "--set", "checkpoint.steps=1"]
    log = train(clicks, out, *blow_up, status=1).stderr
    found = re.search(r'step (\d+) .*"(embed|hidden|logit|ctr).*The last good checkpoint is (\S+)\.\n', log)
    assert found, log
    assert found[3] == str(out / f"checkpoint-00000-{int(found[1]) - 1:09}")
    assert "nan" not in run("export", f"--model={found[3]}", "--format=tsv").stdout


def test_no_relu_hides_the_layer_where_a_run_diverged(out):
    config = ROOT / "configs/dlrm.pbtxt"
    assert 'the loss is not finite, starting in layer "bottom' in train(config, out, "--lr=1e12", status=1).stderr


def test_a_bad_record_late_in_the_test_data_loses_no_training(clicks, out, tmp_path):
    test_file = clicks.parent / "test.tsv"
    test_file.write_text(click_log(500, 2) + "1\t2\tad3\tcheap\n")
    assert "test.tsv:502" in train(clicks, out, status=2).stderr
    test_file.write_text(click_log(500, 2))
    train(clicks, out)
    train(clicks, tmp_path / "clean")
    assert contents(out / "pass-00000") == contents(tmp_path / "clean/pass-00000")


@pytest.mark.parametrize("columns", [30, 120])
def test_a_terminal_gets_a_bar_that_fits(clicks, out, columns):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    arguments = command("train", f"--config={clicks}", f"--save_dir={out}", "--set", "log_period=10")
    subprocess.run(arguments, stdout=subprocess.DEVNULL, stderr=terminal, check=True, timeout=60)
    os.write(terminal, b"END")
    shown = ""
    while not shown.endswith("END"):
        shown += os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    bars = re.findall(r"\r(Pass 1/1 \[.*?)\x1b", shown)
    assert bars and all(len(bar) < columns for bar in bars)
    assert ("loss" in bars[0]) == (columns == 120)
    assert re.findall(r"Batch=\d+", shown) == ["Batch=40"]


def test_records_between_two_stray_quotes_are_not_lost(clicks, out):
    rows = [line.split("\t") + ["plain"] for line in (clicks.parent / "train.tsv").read_text().splitlines()]
    rows[100][-1], rows[300][-1] = '"big', 'tv 5"'
    (data := clicks.parent / "train.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    flags = [f"--train_data={data}", "--set=data.format=CSV"]
    assert "train.csv:101: a quoted cell takes in the next 200 lines" in train(clicks, out, *flags, status=2).stderr
    result = train(clicks, out, *flags, "--set=data.quotes_are_text=true")
    assert json.loads(result.stdout)["samples"] == len(rows) - 1
