"""Processes die, links break and users make mistakes. Nothing hangs, and no finished checkpoint is lost."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from cluster_harness import (
    COUNTING_CONFIG,
    ENDLESS,
    MPIRUN,
    PATIENCE,
    PSERVER,
    Link,
    counting_records,
    mpi_command,
    mpi_train,
    visits,
    wait_until,
)
from harness import BINARY, CLICK_CONFIG, assert_same_model, checkpoints, click_log, command, run, write_workload

# Two passes of 20 steps, with a checkpoint after every seventh.
FLAGS = ["--num_passes=2", "--set=checkpoint.steps=7"]
SHORT_DEADLINE = "--set=cluster.peer_deadline_seconds=5"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    mpi_train(2, 2, write_workload(folder, CLICK_CONFIG, click_log), folder / "out", *FLAGS)
    return folder / "out/pass-00001"


def moment(out, during):
    """Holds once a checkpoint is finished, while a later one is being written or while none is."""
    return lambda: any(out.glob("checkpoint-*")) and (out / ".unfinished").exists() == (during == "checkpoint")


def kill(process):
    process.kill()
    process.wait()


def ranks_of(launcher, program):
    children = "".join(file.read_text() for file in Path(f"/proc/{launcher.pid}/task").glob("*/children")).split()
    return sorted(int(child) for child in children if Path(f"/proc/{child}/exe").resolve() == program)


@pytest.mark.parametrize("during", ["step", "checkpoint"])
@pytest.mark.parametrize("victim", [0, 1])
def test_the_job_goes_on_when_a_killed_server_is_started_again(clicks, out, hand, undisturbed, victim, during):
    servers = [hand.server(), hand.server()]
    links = [Link(server.port) for server in servers]
    links[victim].moment, links[victim].accident = moment(out, during), lambda: kill(servers[victim])
    trainers = hand.trainers(2, links, clicks, out, *FLAGS)
    assert links[victim].happened.wait(PATIENCE)
    servers[victim] = hand.server()
    links[victim].port = servers[victim].port
    for process in trainers + servers:
        process.ends_with(0)
    assert "Starting over" in trainers[0].log and "Resuming from" in trainers[0].log
    assert_same_model(out / "pass-00001", undisturbed)


@pytest.mark.parametrize("victim, during", [(1, "step"), (0, "checkpoint")])
def test_the_job_goes_on_when_a_killed_trainer_is_started_again(clicks, out, hand, undisturbed, victim, during):
    servers = [hand.server(), hand.server()]
    link = Link(servers[1].port, moment(out, during), lambda: kill(trainers[victim]))
    trainers = hand.trainers(2, [servers[0], link], clicks, out, *FLAGS)
    assert link.happened.wait(PATIENCE)
    trainers[victim] = hand.trainer([servers[0], link], clicks, out, *FLAGS, rank=victim, of=2)
    for process in trainers + servers:
        process.ends_with(0)
    assert "Resuming from" in trainers[0].log
    assert_same_model(out / "pass-00001", undisturbed)


@pytest.mark.parametrize("during", ["step", "checkpoint"])
def test_a_link_that_is_cut_and_healed_loses_nothing(clicks, out, hand, undisturbed, during):
    servers = [hand.server(), hand.server()]
    link = Link(servers[0].port, moment(out, during), lambda: link.cut(1.5))
    trainers = hand.trainers(2, [link, servers[1]], clicks, out, *FLAGS)
    for process in trainers + servers:
        process.ends_with(0)
    assert link.happened.is_set() and "Starting over" not in trainers[0].log
    assert_same_model(out / "pass-00001", undisturbed)


@pytest.mark.parametrize("victim, during", [("server", "checkpoint"), ("trainer", "step")])
def test_every_process_names_a_peer_that_stays_away(clicks, out, hand, undisturbed, victim, during):
    servers = [hand.server(), hand.server()]
    link = Link(servers[1].port, moment(out, during), lambda: kill((servers if victim == "server" else trainers)[1]))
    trainers = hand.trainers(2, [servers[0], link], clicks, out, *FLAGS, SHORT_DEADLINE)
    assert link.happened.wait(PATIENCE)
    name = f"parameter server 1 ({link.address})" if victim == "server" else "trainer 1 has been silent"
    for process in [servers[0], trainers[0], (trainers if victim == "server" else servers)[1]]:
        last_line = process.ends_with(1).splitlines()[-1]
        assert name in last_line and f"resumes from {out}/{checkpoints(out)[-1]}" in last_line
    mpi_train(2, 2, clicks, out, *FLAGS)
    assert_same_model(out / "pass-00001", undisturbed)


@pytest.mark.parametrize(
    "servers, victim, blow",
    [
        (1, PSERVER, signal.SIGKILL),
        (0, BINARY, signal.SIGKILL),
        (0, BINARY, signal.SIGSTOP),
        (1, BINARY, signal.SIGTERM),
    ],
)
def test_under_mpirun_the_job_ends_and_resumes_when_run_again(clicks, out, hand, servers, victim, blow):
    job = hand.start(mpi_command(2, servers, clicks, out, *ENDLESS, SHORT_DEADLINE))
    wait_until(lambda: any(out.glob("pass-*")))
    os.kill(ranks_of(job, victim)[-1], blow)
    assert job.wait(PATIENCE) != 0
    last = [name for name in checkpoints(out) if name != ".unfinished"]
    if blow == signal.SIGSTOP:
        assert re.search(r"trainer \d has been silent for 5 s\. Running the job again resumes from", job.log)
    if blow == signal.SIGTERM:
        assert "stopped by SIGTERM" in job.log
    passes = max(int(name.split("-")[1]) for name in last) + 2
    assert "Resuming from" in mpi_train(2, servers, clicks, out, f"--num_passes={passes}").stderr


def test_a_slow_trainer_is_not_a_dead_one(tmp_path, out, hand):
    (tmp_path / "model.pbtxt").write_text(COUNTING_CONFIG)
    (tmp_path / "0").write_text(counting_records(range(500)))
    os.mkfifo(tmp_path / "1")
    with os.fdopen(os.open(tmp_path / "1", os.O_RDWR), "w") as pipe:
        server = hand.server()
        for rank in range(2):
            flags = [f"--train_data={tmp_path}/{rank}", "--set=cluster.own_files=true", SHORT_DEADLINE]
            hand.trainer([server], tmp_path / "model.pbtxt", out, *flags, rank=rank, of=2)
        wait_until(lambda: "Training on" in hand.started[1].log)
        time.sleep(7)
        pipe.write(counting_records(range(500, 600)))
    for process in hand.started:
        process.ends_with(0)
    assert visits(out / "pass-00000") == dict.fromkeys(range(600), 1)


def test_trainers_may_start_before_the_servers(clicks, out, hand, undisturbed):
    links = [Link(), Link()]
    trainers = [hand.trainer(links, clicks, out, *FLAGS, rank=rank, of=2) for rank in [1, 0]]
    wait_until(lambda: "Waiting up to 300 s for parameter server 0" in trainers[0].log)
    for link in reversed(links):
        link.port = hand.server().port
    for process in hand.started:
        process.ends_with(0)
    assert_same_model(out / "pass-00001", undisturbed)


def test_a_server_that_never_answers_is_named(clicks, out, hand):
    nobody = Link()
    trainer = hand.trainer([nobody], clicks, out, "--set=cluster.peer_deadline_seconds=1")
    assert f"parameter server 0 ({nobody.address}) never answered" in trainer.ends_with(1)


def test_strangers_are_refused_and_harm_nothing(clicks, tmp_path, out, hand, undisturbed):
    servers = [hand.server(), hand.server()]
    first = hand.trainer(servers, clicks, out, *FLAGS, rank=0, of=2)
    wait_until(lambda: all("Serving job" in server.log for server in servers))
    strangers = {
        "has another secret. Copy": hand.trainer(servers, clicks, out, *FLAGS, rank=1, of=2, secret="other"),
        "serves another job": hand.trainer(servers, clicks, tmp_path / "other", *FLAGS, rank=1, of=2),
        "the same --pservers": hand.trainer(servers[::-1], clicks, out, *FLAGS, rank=1, of=2),
        "another process is trainer 0 already": hand.trainer(servers, clicks, out, *FLAGS, rank=0, of=2),
    }
    for message, stranger in strangers.items():
        assert message in stranger.ends_with(2)
    for process in [hand.trainer(servers, clicks, out, *FLAGS, rank=1, of=2), first, *servers]:
        process.ends_with(0)
    assert_same_model(out / "pass-00001", undisturbed)


def test_the_secret_file_is_private(tmp_path, hand):
    hand.server()
    assert (tmp_path / "secret").stat().st_mode & 0o777 == 0o600
    (tmp_path / "secret").chmod(0o644)
    assert "open to other users" in hand.start([PSERVER]).ends_with(2)


def test_a_port_that_is_taken_is_an_error(hand):
    server = hand.server()
    assert server.address.startswith("127.0.0.1:")
    log = hand.start([PSERVER, f"--port={server.port}"]).ends_with(2)
    assert f"cannot listen on {server.address}" in log and "Address already in use" in log


def test_the_standard_health_service_answers(hand):
    def frame(kind, flags, stream, body):
        return len(body).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + body

    headers = {":method": "POST", ":scheme": "http", ":path": "/grpc.health.v1.Health/Check", ":authority": "test"}
    headers |= {"content-type": "application/grpc", "te": "trailers"}
    block = b"".join(b"\0%c%s%c%s" % (len(k), k.encode(), len(v), v.encode()) for k, v in headers.items())
    call = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"") + frame(1, 4, 1, block) + frame(0, 1, 1, bytes(5))
    serving, received = frame(0, 0, 1, b"\0\0\0\0\x02\x08\x01"), b""
    with socket.create_connection(("127.0.0.1", hand.server().port), PATIENCE) as connection:
        connection.sendall(call)
        while serving not in received and b"grpc-status" not in received:
            received += connection.recv(4096) or b"grpc-status"
    assert serving in received


def test_tls(clicks, tmp_path, out, hand):
    request = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=test",
    ]
    for name in ["ours", "other"]:
        files = ["-keyout", tmp_path / f"{name}.key", "-out", tmp_path / f"{name}.pem"]
        subprocess.run([*request, "-addext", "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True)
    server = hand.server(f"--tls_cert={tmp_path}/ours.pem", f"--tls_key={tmp_path}/ours.key")
    hasty = "--set=cluster.peer_deadline_seconds=1"
    for trainer in [hand.trainer([server], clicks, out, hasty, *ca) for ca in [[], [f"--tls_ca={tmp_path}/other.pem"]]]:
        assert "never answered" in trainer.ends_with(1)
    assert hand.trainer([server], clicks, out, f"--tls_ca={tmp_path}/ours.pem").result()["samples"] == 2000


def test_a_diverging_job_ends_everywhere_and_saves_nothing(clicks, out, hand):
    servers = [hand.server(), hand.server()]
    for process in hand.trainers(2, servers, clicks, out, "--lr=1e38") + servers:
        assert "is not finite" in process.ends_with(1)
    assert checkpoints(out) == []


def test_trainers_with_different_files_are_refused(clicks, out, hand):
    server = hand.server()
    for rank, name in enumerate(["train.tsv", "test.tsv"]):
        hand.trainer([server], clicks, out, f"--train_data={clicks.parent / name}", rank=rank, of=2)
    for process in hand.started:
        assert "cluster.own_files=true" in process.ends_with(2)


def test_ranks_without_the_mpi_module_refuse_to_train_copies(clicks, tmp_path, out):
    (tmp_path / "bin").mkdir()
    bare = shutil.copy(BINARY, tmp_path / "bin")
    words = [bare, *command("train", f"--config={clicks}", f"--save_dir={out}")[1:]]
    result = subprocess.run([*MPIRUN, "-np", "2", *words], capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 2 and "the MPI module cannot be loaded" in result.stderr and not out.exists()
    subprocess.run(words, check=True, capture_output=True)
    assert "libmpi" not in subprocess.run(["ldd", BINARY, PSERVER], capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--trainer_id=1"], "need --pservers"),
        (["--pservers=nowhere"], "is not HOST:PORT"),
        (["--pservers=127.0.0.1:1,127.0.0.1:1"], "twice"),
        (["--pservers=127.0.0.1:1", "--num_trainers=2"], "needs --trainer_id"),
        (["--pservers=127.0.0.1:1", "--num_trainers=2", "--trainer_id=2"], "must be below"),
        (["--set=cluster.peer_deadline_seconds=0"], "must be from 1"),
    ],
)
def test_mistakes_in_the_flags(clicks, out, flags, message):
    assert message in run("train", f"--config={clicks}", f"--save_dir={out}", *flags, status=2).stderr
