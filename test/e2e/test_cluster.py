"""A cluster trains what one process would, and leaves an ordinary model."""

import gzip
import json
import os
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from cluster_harness import COUNTING_CONFIG, Link, counting_records, mpi_train, visits
from harness import (
    BINARY,
    ROOT,
    SHIPPED_CONFIGS,
    assert_same_model,
    checkpoints,
    command,
    contents,
    load_weights,
    reports,
    run,
    train,
)

# Everything that could differ on a cluster: fitted transforms, vocabularies, sparse and dense tables, admission and
# expiry, every kind of random draw, clipping, a schedule, and metrics that do not simply add up.
CONFIG = """
data {
  train_files: "train.tsv"
  test_files: "test.tsv"
  slots { name: "click" label {} }
  slots { name: ["user", "history", "book", "genre"] ids {} }
  slots { name: "price" floats { standardize: true } }
  slots { name: "range" column: "price" buckets { count: 5 } }
}
model {
  layers { name: "embed" input: ["user", "range"] embedding { size: 8 } }
  layers { name: "steps" input: "history" embedding { size: 8 pool: NONE } }
  layers { name: "thin_steps" input: "steps" dropout { rate: 0.2 } }
  layers { name: "pooled" input: "thin_steps" pool {} }
  layers { name: "hidden" input: ["embed", "pooled", "price"] fc { size: 16 activation: TANH } }
  layers { name: "thin" input: "hidden" dropout { rate: 0.1 } }
  layers { name: "books" input: "thin" nce { label: "book" negatives: 4 group_size: 3 class_dropout: 0.1 } }
  layers { name: "genres" input: "thin" softmax { label: "genre" } }
  layers { name: "logit" input: "thin" fc { size: 1 } }
  layers { name: "ctr" input: "logit" logistic { label: "click" } }
  tables { name: "user" admit_after: 2 expire_after: 8 }
  metrics { input: "ctr" auc {} }
  metrics { input: "books" recall { k: 5 } }
}
optimizer {
  batch_size: 20 learning_rate: 0.01 adam { epsilon: 1e-3 } clip_norm: 0.3
  tables { learning_rate: 0.1 adagrad { initial_accumulator: 1e-3 } }
  schedule { step { factor: 0.5 } }
}
num_passes: 2
log_period: 10
"""
HEADER = "click\tuser\thistory\tbook\tgenre\tprice\n"


def records(count, seed):
    draw = random.Random(seed)
    lines = []
    for _ in range(count):
        user = draw.randrange(300)
        history = " ".join(str(draw.randrange(40)) for _ in range(draw.randint(1, 4)))
        click = int(draw.random() < 0.2 + 0.6 * (user % 2))
        lines.append(
            f"{click}\t{user}\t{history}\tb{(user + draw.randrange(2)) % 50}\tg{user % 7}\t{draw.uniform(1, 9):.2f}\n"
        )
    return lines


@pytest.fixture
def config(tmp_path):
    # The last step has examples for the first trainer alone.
    (tmp_path / "train.tsv").write_text(HEADER + "".join(records(1210, 1)))
    (tmp_path / "test.tsv").write_text(HEADER + "".join(records(250, 2)))
    (tmp_path / "model.pbtxt").write_text(CONFIG)
    return tmp_path / "model.pbtxt"


@pytest.fixture
def counting(tmp_path):
    (tmp_path / "model.pbtxt").write_text(COUNTING_CONFIG)
    return tmp_path / "model.pbtxt"


def numbers(report):
    """A report's counts and metrics, at any depth."""
    found = {}
    for name, value in report.items():
        if isinstance(value, dict):
            found |= {f"{name}.{inner}": number for inner, number in numbers(value).items()}
        elif not isinstance(value, str) and "second" not in name:
            found[name] = value
    return found


@pytest.mark.parametrize("servers", [0, 1, 3])
@pytest.mark.parametrize("trainers", [2, 3])
def test_a_cluster_matches_one_process_with_the_combined_batches(config, tmp_path, out, trainers, servers):
    alone = train(config, tmp_path / "alone", f"--set=optimizer.batch_size={20 * trainers}")
    together = mpi_train(trainers, servers, config, out)
    assert f"trainers={trainers} servers={servers}, synchronous" in together.stderr
    assert_same_model(out / "pass-00001", tmp_path / "alone/pass-00001", 2e-5)
    assert numbers(json.loads(together.stdout)) == pytest.approx(numbers(json.loads(alone.stdout)), abs=1e-4)
    for ours, theirs in zip(reports(out), reports(tmp_path / "alone"), strict=True):
        assert numbers(ours) == pytest.approx(numbers(theirs), abs=2e-3)


def test_trainers_with_their_own_uneven_files_match_one_process(config, tmp_path, out, hand):
    shards = [records(600, 3), [], records(300, 4)]
    combined = [line for at in range(0, 600, 20) for shard in shards for line in shard[at : at + 20]]
    # One process cannot change its batch size midway, so the longer shard's tail is checked by its count alone.
    (tmp_path / "all.tsv").write_text(HEADER + "".join(combined))
    config.write_text(CONFIG.replace("group_size: 3 ", ""))
    flags = [
        "--set=data.shuffle=false",
        "--num_passes=1",
        "--set=checkpoint.steps=15",
        f"--test_data={tmp_path}/test.tsv",
        "--set=checkpoint.seconds=0",
    ]
    servers = [hand.server(), hand.server()]
    trainers = []
    for rank, shard in enumerate(shards):
        (tmp_path / f"{rank}.tsv").write_text(HEADER + "".join(shard))
        own = [f"--train_data={tmp_path}/{rank}.tsv", "--set=cluster.own_files=true"]
        trainers.append(hand.trainer(servers, config, out, *flags, *own, rank=rank, of=3))
    result = trainers[0].result()
    for process in trainers + servers:
        process.ends_with(0)
    train(config, tmp_path / "alone", *flags, f"--train_data={tmp_path}/all.tsv", "--set=optimizer.batch_size=40")
    assert numbers(reports(out)[0]) == pytest.approx(numbers(reports(tmp_path / "alone")[0]), abs=1e-4)
    assert (result["samples"], reports(out)[-1]["examples"]) == (900, 250)
    ours, theirs = contents(out / "pass-00000"), contents(tmp_path / "alone/pass-00000")
    assert all(ours[name] == theirs[name] for name in ["vocabularies.safetensors", "transforms.pbtxt"])


@pytest.mark.parametrize("servers", [0, 2])
def test_running_statistics_are_averaged_by_the_trainers_examples(clicks, tmp_path, out, servers):
    text = clicks.read_text().replace(
        'input: "hidden" dropout { rate: 0.1 }', 'input: ["hidden", "price"] batch_norm {}'
    )
    clicks.write_text(text)
    mpi_train(2, servers, clicks, out, "--set=optimizer.batch_size=1500")
    train(clicks, tmp_path / "alone", "--set=optimizer.batch_size=3000")
    ours, theirs = (load_weights(folder / "pass-00000")["thinned.mean"] for folder in [out, tmp_path / "alone"])
    assert abs(theirs).max() > 1e-3
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(
    "servers, flags",
    [
        (0, []),
        (0, ["--set=pipeline={}"]),
        (2, ["--set=pipeline={}"]),
        (1, ["--set=lock_free=true", "--trainer_count=2"]),
        (2, ["--set=cluster.max_staleness=1"]),
        (2, ["--set=cluster.max_staleness=8"]),
    ],
)
def test_every_record_is_trained_on_once_in_each_pass(counting, tmp_path, out, servers, flags):
    (tmp_path / "train.tsv").write_text(counting_records(range(11000)))
    (tmp_path / "more.gz").write_bytes(gzip.compress(counting_records(range(11000, 13000)).encode()))
    (tmp_path / "empty.tsv").write_text("")
    data = [f"--train_data={tmp_path}/{name}" for name in ["train.tsv", "more.gz", "empty.tsv"]]
    result = mpi_train(2, servers, counting, out, *data, "--num_passes=2", "--set=log_period=25", *flags)
    assert json.loads(result.stdout)["samples"] == 26000
    assert visits(out / "pass-00001") == dict.fromkeys(range(13000), 2)


def test_each_compressed_file_is_unpacked_by_one_trainer(counting, tmp_path, out, hand):
    for part in range(4):
        text = counting_records(range(part * 5000, part * 5000 + 5000))
        (tmp_path / f"{part}.gz").write_bytes(gzip.compress(text.encode(), compresslevel=0))
    server = hand.server()
    for rank in range(2):
        strace = ["strace", "-y", "-e", "trace=read,pread64", "-o", tmp_path / f"trace{rank}"]
        hand.trainer([server], counting, out, f"--train_data={tmp_path}/*.gz", rank=rank, of=2, under=strace)
    for process in hand.started:
        process.ends_with(0)
    assert visits(out / "pass-00000") == dict.fromkeys(range(20000), 1)

    def share_read(rank, part):
        sizes = re.findall(rf"/{part}\.gz>.* = (\d+)$", (tmp_path / f"trace{rank}").read_text(), re.MULTILINE)
        return sum(map(int, sizes)) / (tmp_path / f"{part}.gz").stat().st_size

    # A trainer samples all the files alike, for their fingerprints and headers, and reads only its own to the end.
    shares = np.array([[share_read(rank, part) for part in range(4)] for rank in range(2)])
    whole = np.round(shares - shares.min(axis=1, keepdims=True))
    assert whole.sum(axis=0).tolist() == [1, 1, 1, 1] and whole.sum(axis=1).tolist() == [2, 2]


@pytest.mark.parametrize("trainers, servers", [(1, 0), (2, 0), (4, 1)])
def test_a_pass_begun_by_three_trainers_is_finished_by_any_number(counting, tmp_path, out, hand, trainers, servers):
    (tmp_path / "train.tsv").write_text(counting_records(range(18000)))
    flags = ["--set=checkpoint.steps=7", "--set=data.shuffle_window_mb=0.2"]
    server = hand.server()
    link = Link(server.port, lambda: any(out.glob("checkpoint-*")), lambda: first_job[2].terminate())
    first_job = hand.trainers(3, [link], counting, out, *flags)
    for process in [*first_job, server]:
        assert "stopped by SIGTERM" in process.ends_with(1)
    assert checkpoints(out)[-1].startswith("checkpoint-00000")
    result = train(counting, out, *flags) if trainers == 1 else mpi_train(trainers, servers, counting, out, *flags)
    assert "Resuming from" in result.stderr and json.loads(result.stdout)["samples"] == 18000
    assert visits(out / "pass-00000") == dict.fromkeys(range(18000), 1)


def test_a_job_resumes_on_other_numbers_of_servers_with_every_row_and_its_state(config, tmp_path, out):
    train(config, tmp_path / "alone", "--num_passes=3")
    mpi_train(1, 2, config, out, "--num_passes=1")
    assert "Resuming from" in mpi_train(1, 3, config, out, "--num_passes=2").stderr
    assert "Resuming from" in train(config, out, "--num_passes=3").stderr
    for name in ["pass-00000", "pass-00001", "pass-00002"]:
        assert_same_model(out / name, tmp_path / "alone" / name, 1e-5)


@pytest.mark.parametrize("servers", [0, 2])
def test_a_warm_start_keeps_the_initial_model(config, tmp_path, out, servers):
    train(config, tmp_path / "before", "--num_passes=1")
    (tmp_path / "train.tsv").write_text(HEADER + "".join(records(400, 5)).replace("\tb1\t", "\tnew\t"))
    flags = ["--num_passes=1", f"--init_model_path={tmp_path}/before"]
    train(config, tmp_path / "alone", *flags, "--set=optimizer.batch_size=40")
    mpi_train(2, servers, config, out, *flags)
    assert_same_model(out / "pass-00000", tmp_path / "alone/pass-00000", 2e-5)


@pytest.mark.parametrize("config", SHIPPED_CONFIGS, ids=lambda path: path.stem)
def test_every_shipped_config_trains_on_servers_with_no_edit(config, tmp_path, out, hand):
    ours = hand.trainers(2, [hand.server()], config, out, "--num_passes=1")[0].result()
    alone = json.loads(train(config, tmp_path / "alone", "--num_passes=1").stdout)
    assert (ours["samples"], ours.get("examples")) == (alone["samples"], alone.get("examples"))
    assert load_weights(out / "pass-00000").keys() == load_weights(tmp_path / "alone/pass-00000").keys()
    assert np.isfinite(ours["train_loss"])


# Clipping makes each update add exactly 1 to the clock, and a record's own weight ends as the time that its step saw.
CLOCK_CONFIG = """
data {
  columns: ["id", "clock", "far"]
  shuffle: false
  slots { name: ["id", "clock"] ids {} }
  slots { name: "far" label {} }
}
model {
  layers { name: "seen" input: "id" embedding { size: 1 } init { constant: 0 } }
  layers { name: "time" input: "clock" embedding { size: 1 } init { constant: 0 } }
  layers { name: "both" input: ["seen", "time"] add {} }
  layers { name: "loss" input: "both" squared { label: "far" } }
}
optimizer { batch_size: 1 learning_rate: 0.5 sgd {} parameters { name: "time" learning_rate: 1 clip_value: 1 } }
cluster { own_files: true }
"""


@pytest.mark.parametrize("staleness", [0, 1, 5])
def test_a_fast_trainer_is_never_further_ahead_than_max_staleness(tmp_path, out, hand, staleness):
    steps, far = 80, 1000
    (config := tmp_path / "clock.pbtxt").write_text(CLOCK_CONFIG)
    server, trainers = hand.server(), []
    slowly = ["strace", "-f", "-o", "/dev/null", "-e", "trace=sendmsg", "-e", "inject=sendmsg:delay_enter=2000"]
    for rank in range(2):
        (tmp_path / f"{rank}.tsv").write_text("".join(f"{rank * steps + step}\t0\t{far}\n" for step in range(steps)))
        flags = [f"--train_data={tmp_path}/{rank}.tsv", f"--set=cluster.max_staleness={staleness}"]
        trainers.append(hand.trainer([server], config, out, *flags, rank=rank, of=2, under=slowly if rank else []))
    trainers[0].result()
    # Killing strace would leave its trainer waiting for the server.
    assert trainers[1].wait(120) == 0
    seen = load_weights(out / "pass-00000")["seen.id"]
    # Synchronous trainers share each update, and its mean loss.
    updates, share = (2, 1) if staleness else (1, 2)
    missed = [key % steps - (far - share * seen[key][0]) / updates for key in range(2 * steps)]
    assert max(missed) <= staleness and (max(missed) > 0) == (staleness > 0)


def test_the_host_file_script(clicks, tmp_path, out):
    (hosts := tmp_path / "hosts").write_bytes(b"# One host.\r\nlocalhost slots=2\r\n")
    words = [ROOT / "tools/cluster/mpirun_hosts", hosts, "1", f"--config={clicks}", f"--save_dir={out}"]
    settings = {"PADDLE_BIN": str(BINARY.parent), "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    result = subprocess.run(words, env=os.environ | settings, capture_output=True, text=True, timeout=120, check=True)
    assert "trainers=1 servers=1" in result.stderr and checkpoints(out) == ["pass-00000"]


@pytest.mark.parametrize("staleness", [0, 4])
def test_a_ranker_from_a_cluster_answers_elsewhere_without_a_socket(ranker, tmp_path, out, staleness):
    result = mpi_train(2, 2, ranker, out, "--num_passes=3", f"--set=cluster.max_staleness={staleness}")
    recall = numbers(json.loads(result.stdout))
    query = ["infer", f"--input={ranker.parent}/test.tsv", "--top_k=3"]
    answers = run(*query, f"--model={out}").stdout
    moved = shutil.move(out / "pass-00002", tmp_path / "elsewhere")
    assert not any(b"127.0.0.1" in data for data in contents(moved).values())

    strace = ["strace", "-f", "-e", "trace=%network", "-e", "signal=none", "-qq", "-o", tmp_path / "trace"]
    traced = subprocess.run([*strace, *command(*query, f"--model={moved}")], capture_output=True, text=True, check=True)
    assert traced.stdout == answers and (tmp_path / "trace").read_text() == ""
    local = numbers(json.loads(run("test", f"--model={moved}", f"--test_data={ranker.parent}/test.tsv").stdout))
    assert local["recall@3"] == recall["recall@3"] > 0.95


def test_a_trainer_does_not_hold_a_sharded_table(tmp_path, out, hand):
    """150,000 classes of 512 floats are 307 MB. They are trained, ranked and saved."""
    (tmp_path / "train.tsv").write_text("query\tbook\n" + "".join(f"{book % 9}\t{book}\n" for book in range(150000)))
    (tmp_path / "test.tsv").write_text("query\tbook\n" + "".join(f"{book % 9}\t{book}\n" for book in range(40)))
    (tmp_path / "model.pbtxt").write_text("""
        data { train_files: "train.tsv" test_files: "test.tsv" slots { name: ["query", "book"] ids {} } }
        model {
          layers { name: "embed" input: "query" embedding { size: 512 } }
          layers { name: "books" input: "embed" nce { label: "book" negatives: 4 } }
          metrics { input: "books" mrr { k: 3000 } }
        }
        optimizer { batch_size: 500 learning_rate: 1 sgd {} }""")
    server = hand.server()
    measure = ["time", "--format=%M", f"--output={tmp_path}/peak"]
    remote = numbers(hand.trainer([server], tmp_path / "model.pbtxt", out, under=measure).result())
    assert int((tmp_path / "peak").read_text()) < 200_000
    assert re.search(r"rows=150009 memory=3\d\dMB updates=300 pulls/s=\d+ pushes/s=\d+", server.ends_with(0))
    local = numbers(json.loads(run("test", f"--model={out}", f"--test_data={tmp_path}/test.tsv").stdout))
    assert remote["mrr@3000"] == pytest.approx(local["mrr@3000"], rel=1e-3) and local["mrr@3000"] > 0
    shutil.rmtree(out)


def test_a_bad_record_in_one_share_ends_every_process_with_its_place(counting, tmp_path, out, hand):
    (tmp_path / "train.tsv").write_text(counting_records(range(11000)).replace("\n9000\t1", "\n9000\tx"))
    servers = [hand.server()]
    for process in hand.trainers(2, servers, counting, out) + servers:
        assert "train.tsv:9001" in process.ends_with(2)
