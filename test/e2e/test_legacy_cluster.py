"""A job script of the original PaddlePaddle, on two loopback addresses in a network namespace of its own."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from cluster_harness import LAUNCHER, PATIENCE, PSERVER, mpi_train
from harness import BINARY, assert_same_model, load_weights, train
from legacy_harness import OldNetwork, varint, wire, write_proto_data

# Besides the two programs' names, only the line with the secret is new.
JOB = """
export PADDLE_SECRET_FILE={secret}
COMMON="--nics=$NIC --port=7164 --ports_num=1 --ports_num_for_sparse=1 --num_gradient_servers=$OMPI_COMM_WORLD_SIZE"
{pserver} $COMMON --flagfile=../shared.flags > pserver.log 2>&1 &
SERVER=$!
{trainer} $COMMON --local=0 --pservers=$(paste -sd, ../hosts) --trainer_id=$OMPI_COMM_WORLD_RANK \\
    --config=../old.protostr --save_dir=./output --num_passes=1 --init_model_path=../old/pass-00000 \\
    --flagfile=../shared.flags
STATUS=$?
kill $SERVER 2> /dev/null
exit $STATUS
"""
# What logging in to a machine of its own would give each rank.
NODE = "cd node$OMPI_COMM_WORLD_RANK; HOME=$PWD NIC=lo:$OMPI_COMM_WORLD_RANK exec sh ../job.sh"
NETWORK = 'ip link set lo up && for i in 0 1; do ip addr add 127.0.0.1$i/8 dev lo label lo:$i; done && exec "$@"'


def test_an_old_job_script_sees_every_record_once(tmp_path):
    isolated = ["unshare", "-rn", "sh", "-c", NETWORK, "sh"]
    if not all(map(shutil.which, ["mpirun", "ip"])) or subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("needs mpirun, ip and network namespaces")
    # Each record has a row of its own, which falls by the rate whenever the record is trained on.
    net = OldNetwork(id=100)
    net.parameter("rows", 100, 1, sparse_remote_update=True)
    net.add("sum_cost", 1, net.add("mixed", 1, net.read("id", "rows", projection="table"), name="row"))
    net.write(tmp_path, {"batch_size": 8, "learning_rate": 1}, data_config={"type": "proto", "files": "train.list"})
    for rank, ids in enumerate([range(70), range(70, 100)]):
        (tmp_path / f"node{rank}").mkdir()
        write_proto_data(tmp_path / f"node{rank}/part-{rank}", [(3, 100)], [wire((3, varint(id_))) for id_ in ids])
        (tmp_path / f"node{rank}/train.list").write_text(f"part-{rank}\n")
    net.save(tmp_path)
    (tmp_path / "shared.flags").write_text("--trainer_count=1\n--nouse_gpu\n--log_period=10\n--logtostderr=1\n")
    (tmp_path / "hosts").write_text("127.0.0.10\n127.0.0.11\n")
    (tmp_path / "secret").write_text(os.urandom(32).hex())
    (tmp_path / "secret").chmod(0o600)
    (tmp_path / "job.sh").write_text(JOB.format(secret=tmp_path / "secret", pserver=PSERVER, trainer=BINARY))

    words = [*isolated, *LAUNCHER, "-np", "2", "sh", "-c", NODE]
    result = subprocess.run(
        words, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE
    )
    assert result.returncode == 0, result.stderr
    for rank in range(2):
        assert f"Listening on 127.0.0.1{rank}:7164" in (tmp_path / f"node{rank}/pserver.log").read_text()
    rows = load_weights(tmp_path / "node0/output/pass-00000")["rows"]
    np.testing.assert_allclose([rows[id_] for id_ in range(100)], net.values["rows"] - 1, atol=1e-6)
    assert not (tmp_path / "node1/output").exists()


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs mpirun")
def test_a_schedule_counts_the_examples_of_all_trainers(clicks, tmp_path):
    flags = "--set=optimizer.schedule.by_examples={a: 0.01 b: 1}", "--set=optimizer.sgd={}"
    train(clicks, tmp_path / "one", "--set=optimizer.batch_size=100", *flags)
    mpi_train(2, 0, clicks, tmp_path / "two", *flags)
    assert_same_model(tmp_path / "two/pass-00000", tmp_path / "one/pass-00000", 1e-4)


def test_an_old_flag_leaves_servers_with_ports_in_use(clicks, out, hand):
    trainer = hand.trainer([hand.server()], clicks, out, "--log_period=5", "--nouse_gpu")
    assert trainer.wait(PATIENCE) == 0, trainer.log
    assert "trainers=1 servers=1" in trainer.log
