"""Sizes, ids and machines on which other trainers are known to break."""

import gzip
import os
import re
import shutil
import subprocess

import pytest
from cluster_harness import COUNTING_CONFIG, ENDLESS, counting_records, mpi_train, visits, wait_until
from harness import assert_same_model, checkpoints, command, fields, run, train, write_tsv
from legacy_harness import OldNetwork, old_run, wire


@pytest.mark.parametrize("source", ["file", "gzip", "spooled pipe", "filter"])
def test_ids_that_differ_only_in_bits_that_a_float_or_a_hash_would_lose_stay_apart(source, tmp_path, out):
    ids = [1, 2**30 + 1, 2**31 + 1, 2**32 + 1, 2**53, 2**53 + 1, 2**63, 2**64 - 2, 2**64 - 1]
    text = counting_records(key for place, key in enumerate(ids) for _ in range(1 + place % 2))
    (tmp_path / "model.pbtxt").write_text(COUNTING_CONFIG)
    (tmp_path / "train.tsv").write_bytes(gzip.compress(text.encode()) if source == "gzip" else text.encode())
    flags = {"spooled pipe": ["--train_data=-"], "filter": ["--set=data.pipe_command=cat"]}.get(source, [])
    train(tmp_path / "model.pbtxt", out, "--num_passes=2", "--set=optimizer.batch_size=1", *flags, stdin=text)
    assert visits(out / "pass-00001") == {key: 2 + place % 2 * 2 for place, key in enumerate(ids)}
    scores = fields(run("infer", f"--model={out}", "--keep=id", stdin=counting_records([*ids, 2**53 + 2])).stdout)
    assert scores == [[str(key), ["0.75", "0.9375"][place % 2]] for place, key in enumerate(ids)] + [
        [str(2**53 + 2), "0"]
    ]


def test_a_table_of_over_two_billion_values_is_sized_rightly(tmp_path):
    """554,365 features by 86 fields by 50 factors, with Adam's two moments."""
    table = 'tables { name: "id" vocabulary { numbers: 554365 } } sum_loss'
    config = COUNTING_CONFIG.replace("size: 1 } init", "size: 4300 } init").replace("sum_loss", table)
    config = config.replace('"visits" squared', '"one_value" squared').replace("sgd", "adam")
    config = config.replace(
        'layers { name: "loss"', 'layers { name: "one_value" input: "visits" fc { size: 1 } } layers { name: "loss"'
    )
    (tmp_path / "model.pbtxt").write_text(config)
    (tmp_path / "train.tsv").write_text(counting_records([554364]))
    # A machine that is large enough reports the size, and any other refuses with it.
    result = subprocess.run(command("check", f"--config={tmp_path}/model.pbtxt"), capture_output=True, text=True)
    assert result.returncode in (0, 2) and "28.6 GB" in result.stdout + result.stderr


def test_a_filter_that_dies_in_the_middle_of_a_line_is_blamed_and_not_the_line(clicks, out):
    message = train(clicks, out, "--set=data.pipe_command=head -c 1000; echo out of memory >&2; kill -9 $$", status=2)
    assert message.stderr.endswith("train.tsv: data.pipe_command ended with signal 9. It said:\nout of memory\n")


@pytest.mark.parametrize("value", ["inf", "-Infinity", "1e39"])
def test_a_number_that_is_not_finite_is_refused_with_its_place(value, clicks, out):
    data = clicks.parent / "train.tsv"
    data.write_text(data.read_text() + f"1\t2\tad3\t{value}\n")
    assert f'train.tsv:2002: column 4 (slot "price"): "{value}" is infinite' in train(clicks, out, status=2).stderr


def test_one_thread_eight_threads_and_a_server_give_the_same_weights(clicks, tmp_path):
    flags = ["--set=optimizer.batch_size=500", "--set=model.layers[0].embedding.size=64", "--set=optimizer.sgd={}"]
    flags += ["--set=optimizer.tables.adagrad.initial_accumulator=0.01"]
    train(clicks, tmp_path / "one", *flags)
    train(clicks, tmp_path / "eight", *flags, "--trainer_count=8")
    mpi_train(1, 1, clicks, tmp_path / "server", *flags, "--trainer_count=8")
    for name in ("eight", "server"):
        assert_same_model(tmp_path / name / "pass-00000", tmp_path / "one/pass-00000", 1e-5)


def test_a_model_without_any_table_trains_on_servers(clicks, tmp_path, out):
    config = re.sub(r'.*name: "embed".*\n| tables \{.*?\} \}', "", clicks.read_text())
    clicks.write_text(config.replace('["embed", "price"]', '"price"'))
    train(clicks, tmp_path / "alone", "--set=optimizer.batch_size=100")
    mpi_train(2, 2, clicks, out)
    assert_same_model(out / "pass-00000", tmp_path / "alone/pass-00000", 1e-4)


def test_a_servers_memory_stays_flat_from_pass_to_pass(clicks, out, hand):
    """A pass is 40 pushes of 180 kB or so, a test and a checkpoint."""
    server = hand.server()
    flags = ["--set=model.layers[0].embedding.size=512", "--set=model.layers[1].fc.size=4"]
    trainer = hand.trainer([server], clicks, out, *ENDLESS, *flags)

    def resident_after(passes):
        wait_until(lambda: trainer.log.count("Saved") >= passes)
        with open(f"/proc/{server.pid}/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")

    warm = resident_after(5)
    assert resident_after(30) - warm < 4e6 and checkpoints(out)


def test_an_old_config_beyond_protobufs_64_mib_is_read(tmp_path):
    layers = wire((1, "x"), (2, "data"), (3, 2)), wire((1, "y"), (2, "sum_cost"), (3, 1), (5, wire((1, "x"))))
    model = wire((1, "nn"), *((2, layer) for layer in layers), (4, "x"), (5, "y"))
    provider = wire((1, "py2"), (3, "train.list"), (21, "reader"), (23, bytes(65 << 20)))
    (tmp_path / "old.bin").write_bytes(wire((1, model), (2, provider)))
    assert 'name: "x"' in run("dump_config", f"--config={tmp_path}/old.bin").stdout
    (tmp_path / "old.bin").unlink()


def test_an_old_config_nested_without_end_is_refused(tmp_path):
    (tmp_path / "old.protostr").write_text('type: "nn"\n' + "a {" * 10**6)
    assert 'no field "a"' in run("check", f"--config={tmp_path}/old.protostr", status=2).stderr


def test_old_inputs_bind_by_name_and_an_id_beyond_its_table_is_named(tmp_path, out):
    net = OldNetwork(word=100, tag=3)
    tables = [net.read(name, name + "s", size, 2, projection="table") for name, size in [("word", 100), ("tag", 3)]]
    net.add("sum_cost", 1, net.add("mixed", 2, *tables, name="e"))
    flags = f"--config={net.write(tmp_path, {})}", f"--train_data={tmp_path}/data.tsv", "--num_passes=1"
    write_tsv(tmp_path / "data.tsv", [{"tag": 2, "word": 99}])
    old_run(*flags, f"--save_dir={tmp_path}/fine")
    write_tsv(tmp_path / "data.tsv", [{"tag": 99, "word": 2}])
    message = old_run(*flags, f"--save_dir={out}", status=2).stderr
    assert 'data.tsv:2: column 1 (slot "tag"): the id "99" is not a number below 3.' in message


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
def test_it_trains_and_infers_on_a_processor_without_avx(clicks, out):
    def emulated(*arguments):
        words = ["qemu-x86_64", "-cpu", "qemu64", *command(*arguments)]
        return subprocess.run(words, capture_output=True, text=True, check=True)

    assert "baseline" in emulated("train", f"--config={clicks}", f"--save_dir={out}").stderr
    scoring = "infer", f"--model={out}", f"--input={clicks.parent}/test.tsv"
    theirs, ours = ([float(score) for score in result.stdout.split()] for result in (emulated(*scoring), run(*scoring)))
    assert len(ours) == 500 and theirs == pytest.approx(ours, abs=1e-5)
