"""The manual is true: its commands run, its links lead somewhere, and its reference is that of the schemas.

Every code block that calls paddle_trainer is run, a command at a time and in order, in a new folder for each page. So
are the blocks marked `python` and the examples of --help. A page has no way to opt out. Only NEEDS exempts a command,
and then its flags must still exist. A model in output/ that a page uses without training it is that of the shipped
config.
"""

import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from cluster_harness import MPIRUN
from harness import BINARY, ROOT, commands_and_flags, run, train

PAGES = [
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/**/*.md", "configs/**/*.md", "tools/**/*.md")
    for path in sorted(ROOT.glob(pattern))
]
SAMPLES = ROOT / "configs/samples"

NEEDS = {
    "a GPU": r"--use_gpu",
    "other hosts": r"--pservers=|paddle_pserver --(host|nics)|^export PADDLE_SECRET_FILE",
    "a config dumped by the original PaddlePaddle": r"trainer\.protostr|ranker/model",
    "an installed package": r"/usr/share/paddle_trainer",
}
CALL = r"(?:^|[\s|(/])paddle_trainer +(?=[a-z-])(?!paddle_)"

# The reader's own files, and the samples that stand in for them.
STAND_INS = {
    "click_log.tsv": ["train.txt", "clicks.tsv", "FILE"],
    "click_log_test.tsv": ["new.tsv", "sample.tsv", "day_8.tsv", "day_9.tsv"],
    "query_log_test.tsv": ["queries.tsv"],
    "behaviour_log_test.tsv": ["users.tsv"],
    "labelled_text.txt": ["cooking.train"],
    "labelled_text_test.txt": ["cooking.valid"],
}
# In the same way, for models.
MODELS = {"day_8": "deepfm"}


def lay_out(folder):
    (folder / "configs").symlink_to(ROOT / "configs")
    (folder / "build").mkdir()
    (folder / "build/bin").symlink_to(BINARY.parent)
    for sample, names in STAND_INS.items():
        for name in names:
            shutil.copyfile(SAMPLES / sample, folder / name)
    (folder / "logs").mkdir()
    (folder / "logs/day_1.gz").write_bytes(gzip.compress((SAMPLES / "click_log.tsv").read_bytes(), 1))
    for name in ("orders.csv", "new_orders.csv"):
        (folder / name).write_text((SAMPLES / "census_test.csv").read_text().replace("label", "returned", 1))
    (folder / "items.tsv").write_text("item\tcategory\tprice\n" + "".join(f"{i}\tc{i % 4}\t9.5\n" for i in range(30)))
    sessions = enumerate((SAMPLES / "sessions_test.txt").read_text().splitlines())
    views = [(s, item, t, f"2016-05-{s % 28 + 1:02}") for s, line in sessions for t, item in enumerate(line.split())]
    header = "session_id;item_id;timeframe;eventdate\n"
    (folder / "train-item-views.csv").write_text(header + "".join("{};{};{};{}\n".format(*view) for view in views))
    (folder / "clicks.dat").write_text("".join(f"{s},{day}T00:00:{t:02},{item},0\n" for s, item, t, day in views))


def code_blocks(text):
    """The language, if any, and the code of each fenced or indented block."""
    for match in re.finditer(r"^ *```(\w*)\n(.*?)^ *```|((?:^ {4}[^\n]*\n?)+)", text, re.MULTILINE | re.DOTALL):
        yield match[1], match[2] or match[3]


def commands_of(code):
    return [line.strip() for line in code.replace("\\\n", " ").splitlines() if line.strip()]


def check_flags(line):
    for call in re.split(CALL, line.split(" #")[0])[1:]:
        name, *words = call.split("|")[0].split()
        # Without a command, it is a line of an old job script.
        if not name.startswith("-"):
            flags = {word.split("=")[0] for word in words if word.startswith("--")}
            assert flags <= commands_and_flags()[name.rstrip(")")] | {"--minloglevel"}, line


@pytest.fixture(scope="module")
def shipped_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")

    def model(name):
        if not (folder / name).exists():
            train(ROOT / f"configs/{name}.pbtxt", folder / name)
        return folder / name

    return model


def follow(blocks, folder, shipped_model):
    """Returns the number of commands that were run."""
    lay_out(folder)
    steps = []
    for language, code in blocks:
        if language == "python":
            steps.append(shlex.join([sys.executable, "-c", code]))
        elif re.search(CALL, code, re.MULTILINE):
            for line in commands_of(code):
                check_flags(line)
                steps += [] if re.search("|".join(NEEDS.values()), line) else [line]
    for line in steps:
        for name in re.findall(r'(?:--model=|--init_model_path=|")output/(\w+)', line):
            if not (folder / "output" / name).exists():
                shutil.copytree(shipped_model(MODELS.get(name, name)), folder / "output" / name)
        script = re.sub(r"--config=F\b", "--config=configs/deepfm.pbtxt", line)
        script = re.sub(r"^mpirun ", shlex.join(MPIRUN) + " ", script)
        environment = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
        arguments = ["bash", "-e", "-o", "pipefail", "-c", script]
        result = subprocess.run(
            arguments, cwd=folder, env=environment, input="", capture_output=True, text=True, timeout=300
        )
        assert result.returncode == 0, f"{line}\n{result.stderr}"
    return len(steps)


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_of_a_page_run(page, tmp_path, shipped_model):
    count = follow(code_blocks((ROOT / page).read_text()), tmp_path, shipped_model)
    assert count >= 3 or not re.match(r"README|docs/(tutorial|init|commands)", page)


def test_the_examples_of_help_run(tmp_path, shipped_model):
    for name in commands_and_flags():
        (tmp_path / name).mkdir()
        examples = run(name, "--help").stdout.split("Examples:\n")[1]
        assert follow([("", examples)], tmp_path / name, shipped_model) > 0 or name == "import"


@pytest.mark.parametrize(
    "text",
    [
        "    paddle_trainer check --config=configs/gone.pbtxt\n",
        "```text\nbuild/bin/paddle_trainer check --config=configs/gone.pbtxt | cat\n```\n",
        "- In a list:\n\n  ```\n  paddle_trainer check \\\n    --config=configs/gone.pbtxt\n  ```\n",
        "    paddle_trainer train --use_gpu --confg=F\n",
        "```python\nimport gone\n```\n",
    ],
)
def test_a_wrong_command_is_caught_in_any_kind_of_block(text, tmp_path, shipped_model):
    with pytest.raises(AssertionError, match="gone|confg"):
        follow(code_blocks(text), tmp_path, shipped_model)


def test_links_lead_to_files_and_headings():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", (ROOT / page).read_text()):
            target = (ROOT / page).parent / file if file else ROOT / page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page}: {file}#{anchor}"
    assert [page for page in PAGES if page.startswith("docs/") and page not in (ROOT / "README.md").read_text()] == []


def test_the_config_reference_follows_the_schemas(tmp_path):
    def check(root):
        return subprocess.run(
            [sys.executable, root / "tools/config_reference", "--check"], capture_output=True, text=True
        )

    current = check(ROOT)
    assert (current.returncode, current.stderr) == (0, "")
    for name in ("proto", "docs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "tools").mkdir()
    shutil.copy(ROOT / "tools/config_reference", tmp_path / "tools")
    schema = tmp_path / "proto/optimizer_config.proto"
    schema.write_text(schema.read_text().replace("[default = 512]", "[default = 513]"))
    assert "out of date" in check(tmp_path).stderr
