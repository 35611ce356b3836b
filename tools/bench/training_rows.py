"""Rows that train: every config as shipped, other shapes, fewer cores, more rows, and clusters."""

import json
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean

import workloads
from inputs import generated, head
from runner import MPIRUN, Arguments, Result, Runner
from table import Effort, Row
from workloads import WORKLOADS, Workload, by_auc, clicks

RowMaker = Callable[[Runner], Row]

AVX2 = {"PADDLE_CPU_ISA": "avx2", "ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
AVX2 |= {"MKL_ENABLE_INSTRUCTIONS": "AVX2", "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2"}
SHAPE_ROWS = 150_000


def against_peers(make: Callable[[Runner], Workload], floor: str = "-") -> RowMaker:
    def row(bench: Runner) -> Row:
        work = make(bench)
        return Row(work.ours, work.peers, floor)

    return row


def training_alone(bench: Runner, result: Result) -> Result:
    """The time from the start of training to its last report."""
    return replace(result, seconds=json.loads((bench.model / "metrics.jsonl").read_text().splitlines()[-1])["seconds"])


def keep_model(bench: Runner, config: str) -> None:
    shutil.rmtree(bench.scratch / config, ignore_errors=True)
    bench.model.rename(bench.scratch / config)


def shipped(bench: Runner, config: str) -> Row:
    """Keeps the model for the rows that use one."""
    work = WORKLOADS[config](bench)

    def ours(effort: Effort) -> Result:
        result = work.ours(effort)
        if config.startswith("srgnn"):
            # By rate: in the whole run, starting and saving are a hundredth as large a part as here.
            result = training_alone(bench, result)
        keep_model(bench, config)
        return result

    return Row(ours, work.peers, "3x" if config == "nce_ranker" else "2x")


def deepfm(bench: Runner, setting: str, flag: str, rows: int = SHAPE_ROWS) -> Workload:
    return replace(clicks(bench, "deepfm", rows), settings=[setting]).pytorch(flag)


def in_f32(bench: Runner, environment: dict[str, str]) -> Workload:
    work = clicks(replace(bench, environment=environment), "deepfm", SHAPE_ROWS)
    return replace(work, settings=["precision=F32"]).pytorch(bf16=False)


def skewed(bench: Runner, skew: float) -> Workload:
    train, test = (generated(bench, "click_log", *each, f"skew={skew}") for each in [(200_000, 7), (20_000, 8)])
    return Workload(bench, "deepfm", train, test, by_auc(test), settings=["seed=7"]).pytorch(f32=False)


def on_cores(work: Workload, cores: list[int], _: Effort) -> Result:
    """One pass, so that no saving is timed. Runs on other cores may go on at the same time."""
    names = ",".join(map(str, cores))
    bench = replace(work.bench, threads=len(cores), scratch=work.bench.scratch / f"cores-{names}")
    bench.scratch.mkdir(exist_ok=True)
    settings = [*work.settings, "num_passes=1"]
    return training_alone(bench, bench.train(work.config, work.train, settings, ["taskset", "--cpu-list", names]))


def two_cores(bench: Runner, make: Callable[[Runner], Workload], apart: bool) -> Row:
    """With `apart`, each core has a run of its own, and their time is halved: two cores with no waiting."""
    work = make(bench)
    run, cores = partial(on_cores, work), sorted(os.sched_getaffinity(0))

    def both(effort: Effort) -> Result:
        with ThreadPoolExecutor() as pool:
            return Result(mean(pool.map(lambda core: run([core], effort).seconds, cores[:2])) / 2)

    ours = both if apart else partial(run, cores[:2])
    return Row(ours, {"one core": partial(run, cores[:1])}, "-" if apart else "1.7x", ceiling=True)


def growth(bench: Runner, config: str, small: Path, large: Path, name: str) -> Row:
    """Beside each peak is the size of the saved weights and optimizer state, by which it may grow."""

    def run(data: Path, times: int, _: Effort) -> Result:
        result = bench.train(config, data)
        saved = sum(file.stat().st_size for file in bench.model.rglob("*.safetensors"))
        return Result(times * result.seconds, result.peak_mib, {"saved MiB": saved / 2**20})

    return Row(partial(run, large, 1), {f"ten times {name}": partial(run, small, 10)}, "0.91x", ceiling=True)


def ten_times(bench: Runner, config: str, rows: int) -> Row:
    whole = WORKLOADS[config](bench).train
    return growth(bench, config, head(bench, whole, bench.scaled(rows // 10)), whole, "a tenth of the rows")


def ten_copies(bench: Runner, config: str) -> Row:
    """They add no table rows, so the peak should not grow."""
    once, copies = WORKLOADS[config](bench).train, bench.scratch / f"copies-{config}"
    copies.mkdir()
    for number in range(10):
        (copies / str(number)).symlink_to(once.resolve())
    return growth(bench, config, once, copies, "one copy")


def launched(work: Workload, threads: int, settings: list[str], launcher: Arguments, effort: Effort) -> Result:
    result = replace(work.bench, threads=threads).train(work.config, work.train, settings, [*MPIRUN, *launcher])
    return replace(result, quality=work.score()) if effort is Effort.SCORED else result


def two_ranks(bench: Runner) -> Row:
    work = clicks(bench, "deepfm", 250_000)
    ours = partial(launched, work, max(1, bench.threads // 2), ["optimizer.batch_size=512"], ["-np", "2"])
    return Row(ours, {"one process": work.ours}, ceiling=True)


def one_server(bench: Runner) -> Row:
    work, server = workloads.nce_ranker(bench), bench.trainer.with_name("paddle_pserver")
    ours = partial(launched, work, bench.threads, [], ["-np", "1", server, ":", "-np", "1"])
    return Row(ours, {"one process": work.ours}, ceiling=True)


SHAPES: dict[str, Callable[[Runner], Workload]] = {
    **{
        f"width_{n}": partial(
            deepfm, setting=f"model.layers[fields].embedding.size={n}", flag=f"--width={n}", rows=rows
        )
        for n, rows in [(10, SHAPE_ROWS), (50, 100_000), (200, 40_000)]
    },
    "batch_32": partial(deepfm, setting="optimizer.batch_size=32", flag="--batch=32", rows=30_000),
    "batch_8192": partial(deepfm, setting="optimizer.batch_size=8192", flag="--batch=8192"),
    "small_input": lambda bench: clicks(bench, "deepfm", 10_000).pytorch(),
    "long_lists": partial(workloads.behaviour, config="mmoe", rows=20_000, longest=500),
    "flat_ids": partial(skewed, skew=0.5),
    "skewed_ids": partial(skewed, skew=4),
    "f32": partial(in_f32, environment={}),
    "avx2": partial(in_f32, environment=AVX2),
}
# Long enough that setting up the products, which does not divide among cores, is a small part.
ON_CORES: dict[str, Callable[[Runner], Workload]] = {
    "deepfm": lambda bench: clicks(bench, "deepfm", 250_000),
    "nce_ranker": workloads.nce_ranker,
    "din": WORKLOADS["din"],
    "srgnn": partial(workloads.sessions, config="srgnn", count=15_000),
    "word2vec": partial(workloads.word2vec, lines=100_000),
}

ROWS: dict[str, RowMaker] = {
    # Those two are judged only by their long rows.
    **{
        f"train.{name}": partial(shipped, config=name) for name in WORKLOADS if name not in {"session_fast", "word2vec"}
    },
    "train.logistic_pytorch": against_peers(
        lambda bench: clicks(bench, "logistic", 250_000).pytorch(bf16=False, fbgemm=False), "2x"
    ),
    "train.text_fasttext": against_peers(workloads.fasttext),
    "train.lambdarank_lightgbm": against_peers(workloads.lightgbm),
    **{f"shape.{name}": against_peers(make) for name, make in SHAPES.items()},
    **{
        f"cores.{name}{'_apart' * apart}": partial(two_cores, make=make, apart=apart)
        for name, make in ON_CORES.items()
        for apart in [False, True]
    },
    "growth.logistic": partial(ten_times, config="logistic", rows=1_000_000),
    "growth.nce_ranker": partial(ten_times, config="nce_ranker", rows=500_000),
    **{f"growth.{name}_copies": partial(ten_copies, config=name) for name in ["logistic", "nce_ranker"]},
    "cluster.mpi": two_ranks,
    "cluster.server": one_server,
    "long.srgnn": against_peers(partial(workloads.sessions, config="srgnn"), "2x"),
    "long.session_fast": against_peers(partial(workloads.sessions, config="session_fast"), "3x"),
    "long.word2vec": against_peers(workloads.word2vec, "5x"),
}
