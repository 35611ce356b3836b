import json
import os
import select
import shutil
import subprocess

import numpy as np
import pytest
from harness import auc, click_log, command, contents, fields, load_weights, run, train


def infer(model, text, *flags, **options):
    return run("infer", f"--model={model}", *flags, stdin=text, **options)


def test_each_record_gets_one_line_in_order_and_the_scores_give_the_metrics_of_test(click_model):
    log = click_log(2501, 7)
    lines = fields(infer(click_model, log, "--keep=ad,1").stdout)
    assert [line[:2] for line in lines] == [[record[2], record[0]] for record in fields(log)[1:]]
    labels, scores = np.array([line[1:] for line in lines], float).T
    tested = json.loads(run("test", f"--model={click_model}", "--test_data=-", stdin=log).stdout)
    assert tested["examples"] == 2501
    assert tested["auc"] == pytest.approx(auc(labels, scores), abs=1e-3)
    assert tested["loss"] == pytest.approx(-np.log(np.where(labels == 1, scores, 1 - scores)).mean(), rel=1e-4)


def test_printed_floats_are_exact_and_only_the_slots_needed_must_be_present(click_model):
    text = "ad\tuser\n" + "".join(f"ad1\t{user}\n" for user in [*range(60)] * 20 + [999])
    result = infer(click_model, text, "--output_layer=embed", "--trainer_count=2")
    printed = np.array(fields(result.stdout), np.float32)[:, :8]
    saved = load_weights(click_model / "pass-00002")["embed.user"]
    assert np.array_equal(printed, [*[saved[user] for user in range(60)] * 20, np.zeros(8)])
    assert "user=0.1%" in result.stderr and "ad=0.0%" in result.stderr


def test_top_k_agrees_with_scoring_every_pair(ranker_model):
    pairs = "query\tbook\n" + "".join(f"q3\t书 {book}\n" for book in range(40))
    scored = sorted(fields(infer(ranker_model, pairs, "--keep=book").stdout), key=lambda line: -float(line[1]))
    ((query, *best),) = fields(infer(ranker_model, "query\nq3\n", "--top_k=5", "--keep=query").stdout)
    assert query == "q3" and set(best[:4:2]) == {"书 6", "书 7"}
    assert best[::2] == [name for name, _ in scored[:5]]
    assert [float(score) for score in best[1::2]] == pytest.approx([float(line[1]) for line in scored[:5]], abs=1e-4)


def test_set_describes_another_layout(click_model):
    expected = infer(click_model, "user\tad\tprice\n3\tad4\t2.5\n").stdout
    flags = ["--set", "data.format=CSV", "--set", 'data.columns=["price", "ad", "user"]']
    assert infer(click_model, "2.5,ad4,3\n", *flags).stdout == expected
    assert "no effect" in infer(click_model, "", "--set", "optimizer.l2=1", status=2).stderr


def test_untidy_input_is_scored_as_clean_input_and_other_columns_are_refused(click_model):
    expected = infer(click_model, "user\tad\tprice\n3\tad4\t2.5\n4\t书\t\n").stdout
    untidy = '\ufeff Price \tnote\tAD\tUser\r\n\r\n"2.5"\t"a\tb\r\nc"\t ad4\t3.0\r\n\t\t\t\r\nNA\t\t书\t4'
    assert infer(click_model, untidy).stdout == expected and len(fields(expected)) == 2
    other = "click\tuser\titem\tprice\n1\t3\tad4\t2.5\n"
    for words in (["infer"], ["test", "--test_data=-"]):
        refusal = run(*words, f"--model={click_model}", stdin=other, status=2)
        assert 'there is no column "ad"' in refusal.stderr and refusal.stdout == ""


def test_set_cannot_ask_for_noise_that_was_never_fitted(ranker, out):
    train(ranker, out, "--set", 'model.layers[books].softmax={label: "book"}')
    sampled = ["--top_k=1", "--set", 'model.layers[books].nce={label: "book"}']
    assert 'no noise for the layer "books"' in infer(out, "query\nq1\n", *sampled, status=2).stderr


def test_lines_fed_one_at_a_time_are_answered_one_at_a_time(click_model):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command("infer", f"--model={click_model}", "--keep=user"), **pipes) as process:
        process.stdin.write(b"user\tad\tprice\n")
        for user in (b"4", b"5"):
            process.stdin.write(user + b"\tad1\t3\n")
            assert select.select([process.stdout], [], [], 30)[0]
            assert process.stdout.readline().startswith(user + b"\t0.")
    assert process.returncode == 0


def test_a_closed_pipe_ends_quietly_and_a_failed_write_is_an_error(click_model):
    arguments = command("infer", f"--model={click_model}", f"--input={click_model.parent}/test.tsv")
    reading, writing = os.pipe()
    os.close(reading)
    closed = subprocess.run(arguments, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (closed.returncode, closed.stderr) == (0, "")
    with open("/dev/full", "w") as full:
        failed = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert failed.returncode == 1 and "No space left" in failed.stderr


def test_a_pass_directory_needs_nothing_outside_itself(ranker, out, tmp_path):
    folder = ranker.parent
    (folder / "books.txt").write_text("".join(f"书 {book}\n" for book in range(40)))
    (folder / "noise.txt").write_text("".join(f"书 {book}\t{book + 1}\n" for book in range(40)))
    side_files = 'negatives: 8 noise { file: "noise.txt" } } } tables { name: "book" vocabulary { file: "books.txt" } }'
    ranker.write_text(ranker.read_text().replace("negatives: 8 } }", side_files))
    train(ranker, out)
    expected = infer(out, "query\nq1\n", "--top_k=40").stdout
    assert not any(str(tmp_path).encode() in data for data in contents(out / "pass-00000").values())
    shipped = shutil.copytree(out / "pass-00000", tmp_path / "shipped", ignore=shutil.ignore_patterns("training"))
    shutil.rmtree(folder)
    shutil.rmtree(out)
    assert infer(shipped, "query\nq1\n", "--top_k=40").stdout == expected


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_infer_opens_no_socket(ranker_model, tmp_path):
    trace = [shutil.which("strace"), "-f", "-qq", "-e", "trace=%network", "-o", tmp_path / "calls"]
    arguments = command("infer", f"--model={ranker_model}", "--top_k=1")
    assert subprocess.run([*trace, *arguments], input=b"query\nq1\n", capture_output=True, check=True, env={}).stdout
    assert (tmp_path / "calls").read_text() == ""


def test_a_path_without_a_model_is_refused(tmp_path):
    assert "is neither a model directory" in infer(tmp_path, "", status=2).stderr
    assert "is not a directory" in infer(tmp_path / "missing", "", status=2).stderr


def test_threads_that_take_whole_batches_answer_in_order_and_as_one_does(click_model, tmp_path):
    # Several windows for one thread, and more batches than threads.
    log = click_log(3000, 7)
    header, records = log.split("\n", 1)
    (tmp_path / "many.tsv").write_text(header + "\n" + records * (3_000_000 // len(records)))
    alone, together, piped = (
        infer(click_model, (tmp_path / "many.tsv").read_text(), f"--input={source}", "--keep=user,ad", threads)
        for source, threads in [
            (tmp_path / "many.tsv", "--trainer_count=1"),
            (tmp_path / "many.tsv", "--trainer_count=3"),
            ("-", "--trainer_count=3"),
        ]
    )
    once = np.array(fields(infer(click_model, log, "--keep=user,ad").stdout))
    for result in (alone, together, piped):
        lines = np.array(fields(result.stdout)).reshape(3_000_000 // len(records), *once.shape)
        assert (lines[..., :2] == once[:, :2]).all()
        assert np.abs(lines[..., 2].astype(float) - once[:, 2].astype(float)).max() < 1e-6
        assert result.stderr.split("Unknown ids")[1] == alone.stderr.split("Unknown ids")[1]


@pytest.mark.parametrize("emptied", [False, True])
def test_a_model_that_is_written_to_gives_no_more_answers(click_model, tmp_path, emptied):
    shutil.copytree(click_model / "pass-00002", tmp_path / "model")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command("infer", f"--model={tmp_path / 'model'}"), **pipes) as process:
        process.stdin.write(b"user\tad\tprice\n4\tad1\t3\n")
        assert process.stdout.readline().startswith(b"0.")
        weights = tmp_path / "model/weights.safetensors"
        weights.write_bytes(b"" if emptied else weights.read_bytes())
        os.utime(weights, (1, 1))
        printed, logged = process.communicate(b"5\tad1\t3\n")
    assert (process.returncode, printed) == (1, b"")
    assert b"was written to while in use" in logged
