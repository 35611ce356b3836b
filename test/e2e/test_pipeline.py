"""Pipelines and lock-free threads."""

import json
import re
import signal
import subprocess

import pytest
from harness import (
    EVERY_KERNEL,
    ROOT,
    checkpoints,
    click_log,
    command,
    contents,
    load_weights,
    reports,
    run,
    strict_gpus,
    train,
)

SRGNN = ROOT / "configs/srgnn_pipeline.pbtxt"
TWO_GPUS = strict_gpus(2)
REPLICAS = ["--set", "pipeline={sections {stage: COMPUTE concurrency: 2} queue_size: 2 sync_steps: 2}"]
LOCK_FREE = ["--set", "lock_free=true", "--trainer_count=3"]
MODES = {
    "pipeline": ["--set", "pipeline={}"],
    "replicas": REPLICAS,
    "gpus": [*REPLICAS, "--use_gpu"],
    "lock_free": LOCK_FREE,
}
every_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES.keys())


def tensors(model):
    """The checksums are left out, since they also cover the config."""
    files = contents(model).items()
    return {name: data for name, data in files if name.endswith(".safetensors") and name != "checksums.safetensors"}


@pytest.mark.parametrize("sync_steps", [0, 1])
@pytest.mark.parametrize(
    "config", [EVERY_KERNEL, ROOT / "configs/srgnn.pbtxt", ROOT / "configs/deepfm.pbtxt"], ids=lambda path: path.stem
)
def test_a_queue_of_one_and_one_replica_gives_the_weights_of_plain_training(tmp_path, out, config, sync_steps):
    flags = ["--num_passes=2"]
    if config.stem == "srgnn":
        flags.append(f"--train_data={ROOT}/configs/samples/sessions_test.txt")
    plain = train(config, tmp_path / "plain", *flags)
    piped = train(config, out, *flags, "--set", f"pipeline={{queue_size: 1 sync_steps: {sync_steps}}}")
    assert tensors(out / "pass-00001") == tensors(tmp_path / "plain/pass-00001") != {}
    assert json.loads(piped.stdout) | {"model": ""} == json.loads(plain.stdout) | {"model": ""}


@every_mode
def test_it_learns_and_reports(clicks, out, mode):
    result = train(clicks, out, "--num_passes=4", "--set", "log_period=15", *mode, **TWO_GPUS)
    final = json.loads(result.stdout)
    assert final["auc"] > 0.8
    training = [report for report in reports(out) if report["kind"] == "train"]
    assert [report["examples"] for report in training] == [750, 750, 500] * 4
    assert training[-1]["auc"] > 0.8
    assert re.search(r"Sections: read busy=\d+%, \w+ busy=\d+% queue=\d", result.stderr)
    # The last test saw the weights that were saved, and not those of an earlier one.
    saved = json.loads(run("test", f"--model={out}", f"--test_data={clicks.parent / 'test.tsv'}").stdout)
    assert saved["loss"] == pytest.approx(final["loss"], rel=1e-5)


@every_mode
def test_each_test_ranks_the_latest_classes(ranker, out, mode):
    final = json.loads(train(ranker, out, "--num_passes=2", "--lr=0.02", *mode, **TWO_GPUS).stdout)
    saved = json.loads(run("test", f"--model={out}", f"--test_data={ranker.parent / 'test.tsv'}").stdout)
    assert saved["recall@3"] == final["recall@3"] > reports(out)[1]["recall@3"]


@every_mode
def test_stopping_and_resuming_loses_and_repeats_no_example(tmp_path, out, mode):
    # Each example has an id of its own and a gradient of about -1/2, so a row counts the times that it was trained on.
    (tmp_path / "train.tsv").write_text("id\ty\n" + "".join(f"{number}\t1\n" for number in range(6000)))
    config = tmp_path / "model.pbtxt"
    config.write_text("""
        data { train_files: "train.tsv" slots { name: "id" ids {} } slots { name: "y" label {} } }
        model {
          layers { name: "w" input: "id" embedding { size: 1 } init { constant: 0 } }
          layers { name: "loss" input: "w" logistic { label: "y" } }
          sum_loss: true
        }
        optimizer { batch_size: 4 learning_rate: 0.002 sgd {} }
        checkpoint { steps: 7 }""")
    # The unread log fills its pipe, which holds the run in its first pass.
    arguments = command("train", f"--config={config}", f"--save_dir={out}", *mode)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **TWO_GPUS) as process:
        next(line for line in process.stderr if "Saved" in line)
        process.send_signal(signal.SIGTERM)
        assert "stopped by SIGTERM" in process.stderr.read()
    assert "Resuming from" in train(config, out, *mode, "--set", "checkpoint.steps=400", **TWO_GPUS).stderr
    (rows,) = load_weights(out / "pass-00000").values()
    assert {key: round(row[0] * 1000) for key, row in rows.items()} == dict.fromkeys(range(6000), 1)


@every_mode
def test_a_failed_step_stops_the_run_and_nothing_is_saved(clicks, out, mode):
    log = train(clicks, out, "--lr=1e25", "--set", "optimizer.sgd={}", *mode, status=1, **TWO_GPUS).stderr
    assert re.match(r"step \d+ \(pass 0, batch \d+\): .* not finite.* Nothing was saved", log.splitlines()[-1])
    assert checkpoints(out) == []


def test_bad_data_stops_every_section_with_its_own_message(clicks, out):
    (clicks.parent / "train.tsv").write_text(click_log(40000, 1) + "x\t1\tad1\t2\n")
    flags = ["--set", "data.shuffle=false", "--set", "model.layers[1].input=embed", *REPLICAS]
    assert "train.tsv:40002" in train(clicks, out, *flags, status=2).stderr


def test_the_plan_is_dumped_only_on_request_and_loads_back(tmp_path, out):
    flags = ["--num_passes=1", "--lr", "0.06", "--emb_lr_rate", "0.6", "--use_gpu"]
    flags += [f"--train_data={ROOT}/configs/samples/sessions_test.txt", "--set", "pipeline.sections[2].concurrency=1"]
    plan = tmp_path / "plan.pbtxt"
    log = train(SRGNN, out, *flags, f"--dump_plan={plan}", cwd=tmp_path, **TWO_GPUS).stderr
    assert "compute replicas=2 gpus=2" in log
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "plan.pbtxt"]
    assert re.findall(r"stage: (\w+)\s+place: (\w+)", plan.read_text()) == [
        ("PULL", "CPU"),
        ("COMPUTE", "GPU"),
        ("PUSH", "CPU"),
    ]
    assert run("dump_config", f"--config={plan}").stdout == plan.read_text()
    assert "already finished" in run("train", f"--config={plan}", **TWO_GPUS).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "pipeline.queue_size=0"], "queue_size must be from 1"),
        (["--set", "pipeline={sections {concurrency: 2}}"], "needs a stage"),
        (["--set", "pipeline={sections {stage: PUSH concurrency: 0}}"], "concurrency must be from 1"),
        (["--set", "pipeline={sections {stage: PULL} sections {stage: PULL}}"], "two PULL sections"),
        (["--set", "pipeline={sections {stage: PULL place: GPU}}"], "PULL must be on the CPU"),
        (["--set", "pipeline={sections {stage: PUSH threads: 2}}"], "only for COMPUTE"),
        (["--set", "pipeline={sections {stage: COMPUTE place: CPU}}", "--use_gpu"], "placed on the CPU"),
        (["--set", "pipeline={}", "--dump_plan=missing/plan.pbtxt"], "cannot write missing/plan.pbtxt"),
        (["--dump_plan=plan.pbtxt"], "has no pipeline"),
        (["--gpu_table_mb=1"], "needs --use_gpu"),
    ],
)
def test_settings_that_cannot_apply_are_refused(clicks, out, flags, message):
    assert message in train(clicks, out, *flags, status=2, cwd=clicks.parent, **TWO_GPUS).stderr
    assert not out.exists()
