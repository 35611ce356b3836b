import gzip
import json
import random
import resource
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest
from harness import checkpoints, click_log, command, contents, reports, run, train


@contextmanager
def training(config, save_dir, *flags):
    arguments = command("train", f"--config={config}", f"--save_dir={save_dir}", *flags)
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    log = ""
    while text not in log:
        line = process.stderr.readline()
        assert line, log
        log += line
    return log


def without_times(save_dir):
    return [(report["kind"], report["step"]) for report in reports(save_dir)]


@pytest.fixture
def long_run(clicks):
    """Flags for 2 passes of 1,000 steps over several shuffle windows of gzipped data."""
    data = clicks.parent / "train.tsv.gz"
    data.write_bytes(gzip.compress(click_log(50000, 1).encode(), 1))
    return [f"--train_data={data}", "--num_passes=2", "--set", "data.shuffle_window_mb=0.2"]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_run_killed_at_random_moments_ends_byte_for_byte_as_one_left_alone(clicks, long_run, out, tmp_path, threads):
    flags = [*long_run, f"--trainer_count={threads}", "--set", "checkpoint.steps=70"]
    train(clicks, tmp_path / "alone", *flags)
    moments = random.Random(threads)
    log = ""
    for _ in range(4):
        with training(clicks, out, *flags) as process:
            log += read_until(process, "Saved")
            time.sleep(moments.uniform(0, 0.01))
            process.kill()
    log += train(clicks, out, *flags).stderr
    assert f"Resuming from {out}/checkpoint-00000-" in log
    assert contents(out / "pass-00001") == contents(tmp_path / "alone/pass-00001")
    assert without_times(out) == without_times(tmp_path / "alone")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_the_same_command_goes_on(clicks, long_run, out, tmp_path, number):
    # With a line for each step, the unread log fills its pipe and holds the run in its first pass.
    flags = [*long_run, "--set", "log_period=1", "--set", "optimizer.batch_size=25"]
    with training(clicks, out, *flags) as process:
        read_until(process, "Batch=1 ")
        assert "another run is using" in train(clicks, out, *flags, status=2).stderr
        process.send_signal(number)
        process.send_signal(number)
        assert f"stopped by {number.name}" in process.stderr.read()
        assert process.wait() == 1
    (saved,) = checkpoints(out)
    assert saved.startswith("checkpoint-00000-")
    assert "has no finished pass" in run("infer", f"--model={out}", status=2).stderr
    train(clicks, out, *flags)
    train(clicks, tmp_path / "alone", *flags)
    assert contents(out / "pass-00001") == contents(tmp_path / "alone/pass-00001")
    assert checkpoints(out) == ["pass-00000", "pass-00001"]


def test_a_test_that_a_signal_cuts_short_is_made_on_resuming(clicks, out, tmp_path):
    # The unread log holds the run, as above.
    flags = ["--num_passes=1", "--set=log_period=1", "--set=test_period=1", "--set=optimizer.batch_size=4"]
    with training(clicks, out, *flags) as process:
        read_until(process, "Batch=1 ")
        process.send_signal(signal.SIGINT)
        assert "stopped by SIGINT" in process.stderr.read()
    (saved,) = checkpoints(out)
    assert "owes_test: true" in (out / saved / "training/state.pbtxt").read_text()
    train(clicks, out, *flags)
    train(clicks, tmp_path / "alone", *flags)
    assert without_times(out) == without_times(tmp_path / "alone")
    assert contents(out / "pass-00000") == contents(tmp_path / "alone/pass-00000")


@pytest.mark.parametrize(
    "method", ["sgd", "momentum", "adagrad", "rowwise_adagrad", "rmsprop", "adam", "adamw", "ftrl"]
)
def test_more_passes_go_on_exactly(ranker, out, tmp_path, method):
    flags = ["--lr=0.02", "--set", f"optimizer.{method}={{}}", "--set", "optimizer.schedule.exponential.steps=50"]
    train(ranker, out, *flags)
    assert "stretched" not in train(ranker, out, *flags, "--num_passes=2").stderr
    train(ranker, tmp_path / "alone", *flags, "--num_passes=2")
    assert contents(out / "pass-00001") == contents(tmp_path / "alone/pass-00001")


def test_stretching_a_schedule_is_announced(clicks, out):
    train(clicks, out, "--set", "optimizer.schedule.linear={}")
    assert "stretched over 2" in train(clicks, out, "--set", "optimizer.schedule.linear={}", "--num_passes=2").stderr


def test_a_finished_run_is_left_alone_wherever_its_files_now_lie(clicks, out, tmp_path):
    first = train(clicks, out, "--num_passes=2")
    before = contents(out)
    moved = clicks.parent.rename(tmp_path / "moved") / clicks.name
    again = train(moved, out, "--num_passes=2", "--seed=1", "--lr=0.01", "--set", "log_period=3")
    assert "already finished" in again.stderr and again.stdout == first.stdout
    other = json.loads(train(moved, out, "--num_passes=2", f"--test_data={moved.parent}/train.tsv").stdout)
    assert other["examples"] == 2000
    assert "already past the end of pass-00000" in train(moved, out, status=2).stderr
    assert contents(out) == before


def test_a_different_run_is_refused_with_the_difference_and_the_ways_on(clicks, click_model, out):
    train(clicks, out)
    before = contents(out)
    for flag, difference in [
        ("--seed=2", "seed: 1 -> 2"),
        ("--lr=0.02", "optimizer.learning_rate: 0.01 -> 0.02"),
        ("--set=model.layers[1].fc.size=9", "model.layers[1].fc.size: 16 -> 9"),
        ("--set=optimizer.rmsprop={}", "optimizer.rmsprop"),
        (f"--init_model_path={click_model}", "init_model_path"),
    ]:
        message = train(clicks, out, flag, status=2).stderr
        assert difference in message and "--save_dir" in message and "--init_model_path" in message
    data = clicks.parent / "train.tsv"
    data.write_text(data.read_text().replace("ad1\t", "ad2\t"))
    assert "data.train_files[0]" in train(clicks, out, status=2).stderr
    assert contents(out) == before


def test_a_pipe_that_was_read_once_is_never_taken_for_the_same_data(clicks, out):
    clicks.write_text(clicks.read_text().replace("standardize: true", ""))
    train(clicks, out, "--train_data=-", stdin=click_log(100, 1))
    assert "a pipe" in train(clicks, out, "--train_data=-", stdin=click_log(100, 2), status=2).stderr


@pytest.mark.parametrize("name", ["manifest.json", "weights.safetensors", "training/optimizer.safetensors"])
@pytest.mark.parametrize("harm", ["flip", "delete"])
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(clicks, out, name, harm):
    train(clicks, out, "--num_passes=2")
    whole, steps = contents(out / "pass-00001"), without_times(out)
    file = out / "pass-00001" / name
    if harm == "flip":
        file.write_bytes(whole[name][:-20] + bytes([whole[name][-20] ^ 1]) + whole[name][-19:])
    else:
        file.unlink()
    if not name.startswith("training"):
        assert str(file) in run("infer", f"--model={out}", status=1).stderr
    log = train(clicks, out, "--num_passes=2").stderr
    assert str(file) in log and f"Resuming from {out}/pass-00000" in log
    assert contents(out / "pass-00001") == whole and without_times(out) == steps
    assert "damaged-pass-00001" in checkpoints(out)


def test_a_model_stripped_for_shipping_is_not_trained_over(clicks, out):
    train(clicks, out)
    shutil.rmtree(out / "pass-00000/training")
    before = contents(out)
    assert f"--init_model_path={out}/pass-00000" in train(clicks, out, "--num_passes=2", status=2).stderr
    assert contents(out) == before


def test_a_failed_write_is_an_error_and_leaves_the_earlier_checkpoint(clicks, out):
    train(clicks, out)
    before = contents(out / "pass-00000")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    assert "File too large" in train(clicks, out, "--num_passes=2", status=1, preexec_fn=limit_files).stderr
    assert checkpoints(out) == ["pass-00000"] and contents(out / "pass-00000") == before
