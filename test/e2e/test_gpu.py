"""--use_gpu, on the strict test device. Only the test that skips without a GPU says anything about a real one."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from harness import (
    BINARY,
    EVERY_KERNEL,
    ROOT,
    SHIPPED_CONFIGS,
    assert_same_model,
    checkpoints,
    click_log,
    fields,
    run,
    strict_gpus,
    train,
)

STRICT = strict_gpus(1)
NO_GPU = {"env": os.environ | {"CUDA_VISIBLE_DEVICES": ""}}
HAS_MODULE = (BINARY.parent.parent / "lib/libpaddle_cuda.so").exists()


def gpu_check(*arguments, root=ROOT, **options):
    return subprocess.run([root / "tools/gpu_check", *arguments], capture_output=True, text=True, **options)


def assert_close(model, reference):
    assert_same_model(model, reference, 2e-3, absolute=2e-4)


def counts(log):
    """Of the queue that did the work."""
    return [int(count) for count in re.search(r"launches=(\d+) stalls=(\d+) allocations=(\d+)", log).groups()]


def test_a_real_gpu():
    result = gpu_check("units", "parity")
    if result.returncode == 77:
        pytest.skip(result.stdout.splitlines()[0])
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_shipped_config_trains_tests_and_infers_as_on_the_cpu():
    result = gpu_check("units", "parity", **STRICT)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "PASSED" not in result.stdout
    for config in SHIPPED_CONFIGS:
        assert f"REHEARSED train {config.name}" in result.stdout


@pytest.mark.skipif(not HAS_MODULE, reason="the CUDA module is not built")
def test_the_packed_check_runs_elsewhere_and_skips_without_a_gpu(tmp_path):
    assert gpu_check("pack", tmp_path / "check.tar.gz").returncode == 0
    subprocess.run(["tar", "-C", tmp_path, "-xf", tmp_path / "check.tar.gz"], check=True)
    result = gpu_check(root=tmp_path / "paddle_gpu_check", **NO_GPU)
    assert result.returncode == 77
    assert re.match(r"SKIPPED every check: --use_gpu: no (NVIDIA driver|CUDA-capable device)", result.stdout)


def test_the_checked_configs_launch_every_kernel(tmp_path):
    runs = [(EVERY_KERNEL, "F32"), (EVERY_KERNEL, "BF16"), (ROOT / "configs/lambdarank.pbtxt", "F32")]
    unused = []
    for number, (config, precision) in enumerate(runs):
        flags = ["--use_gpu", "--v=1", "--num_passes=1", "--set", f"precision={precision}"]
        log = train(config, tmp_path / str(number), *flags, **STRICT).stderr
        if "no fast bf16" in log:
            pytest.skip("this processor has no bf16 products")
        unused += [set(line.split()) for line in re.findall("Kernels never launched: (.*)", log)]
    assert set.intersection(*unused) == set(), "add a layer to every_kernel.pbtxt for these places in kernels::All"


@pytest.mark.parametrize("flags", [[], ["--gpu_table_mb=0"], ["--set", "pipeline.queue_size=1"]])
def test_weights_and_optimizer_state_come_out_as_on_the_cpu(tmp_path, out, flags):
    train(EVERY_KERNEL, tmp_path / "cpu")
    train(EVERY_KERNEL, out, "--use_gpu", *flags, **STRICT)
    assert_close(out / "pass-00000", tmp_path / "cpu/pass-00000")


def test_a_table_that_outgrows_the_gpu_moves_to_the_host(clicks, tmp_path, out):
    (clicks.parent / "train.tsv").write_text(click_log(30000, 1, users=range(10**6)))
    flags = ["--set", "optimizer.batch_size=1000", "--set", "optimizer.tables.adagrad.epsilon=0.001"]
    train(clicks, tmp_path / "cpu", *flags)
    log = train(clicks, out, *flags, "--use_gpu", "--gpu_table_mb=1", **STRICT).stderr
    assert re.findall(r'table "(\w+)" has outgrown', log) == ["user"]
    assert_close(out / "pass-00000", tmp_path / "cpu/pass-00000")


def test_a_run_moves_between_the_cpu_and_the_gpu(tmp_path, out):
    train(EVERY_KERNEL, tmp_path / "cpu", "--num_passes=3")
    for passes, flags in enumerate([[], ["--use_gpu"], []], 1):
        train(EVERY_KERNEL, out, f"--num_passes={passes}", *flags, **STRICT)
    assert_close(out / "pass-00002", tmp_path / "cpu/pass-00002")


def test_a_lock_free_config_trains_as_it_stands(out):
    assert (
        "none does on a GPU"
        in train(ROOT / "configs/word2vec.pbtxt", out, "--use_gpu", "--num_passes=1", **STRICT).stderr
    )
    assert checkpoints(out) == ["pass-00000"]


def test_top_classes_are_the_cpus(ranker_model):
    arguments = ["infer", f"--model={ranker_model}", f"--input={ranker_model.parent / 'test.tsv'}", "--top_k=3"]
    expected, actual = fields(run(*arguments).stdout), fields(run(*arguments, "--use_gpu", **STRICT).stdout)
    assert [row[::2] for row in actual] == [row[::2] for row in expected]
    scores = [np.array([row[1::2] for row in rows], float) for rows in (actual, expected)]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_a_step_neither_stalls_the_device_nor_allocates(clicks, tmp_path):
    flags = ["--use_gpu", "--set", "log_period=0", "--set", "optimizer.clip_norm=1"]
    short = counts(train(clicks, tmp_path / "short", *flags, **STRICT).stderr)
    (clicks.parent / "train.tsv").write_text(click_log(10000, 1))
    long = counts(train(clicks, tmp_path / "long", *flags, **STRICT).stderr)
    assert long[0] > 4 * short[0]
    assert long[1:] == short[1:]


@pytest.mark.parametrize("flags", [[], ["--gpu_table_mb=0"]])
def test_a_failure_names_the_step_that_the_cpu_names_and_saves_nothing(clicks, tmp_path, out, flags):
    diverge = ["--lr=1e25", "--set", "optimizer.sgd={}"]
    expected = train(clicks, tmp_path / "cpu", *diverge, status=1).stderr.splitlines()[-1]
    assert "not finite" in expected
    assert train(clicks, out, *diverge, "--use_gpu", *flags, status=1, **STRICT).stderr.splitlines()[-1] == expected
    assert checkpoints(out) == []


def test_without_a_gpu_the_flag_is_refused_and_a_gpus_model_runs_on_the_cpu(clicks, out):
    assert train(clicks, out, "--use_gpu", status=2, **NO_GPU).stderr.startswith("--use_gpu: ")
    assert not out.exists()
    trained = json.loads(train(clicks, out, "--use_gpu", **STRICT).stdout)
    test = ["test", f"--model={out}", f"--test_data={clicks.parent / 'test.tsv'}"]
    assert json.loads(run(*test, **NO_GPU).stdout)["auc"] == pytest.approx(trained["auc"], abs=1e-4)
    assert run(*test, "--use_gpu", status=2, **NO_GPU).stdout == ""
