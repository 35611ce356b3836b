"""`init` prints a config that reads each column sensibly and trains as it stands."""

import csv
import gzip
import io
import json
import math
import random

import pytest
from harness import ROOT, auc, fields, run, train

SAMPLES = ROOT / "configs/samples"


def as_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def table(columns, rows=1000):
    """A header and rows, from a function of (row number, label, generator) for each column."""
    draw = random.Random(1)
    labels = [draw.randrange(2) for _ in range(rows)]
    return [list(columns), *([make(i, y, draw) for make in columns.values()] for i, y in enumerate(labels))]


@pytest.fixture
def init(tmp_path):
    """Writes the data, saves its config in another folder, and returns the config's path."""

    def propose(content, *flags, name="data.csv", status=0):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        result = run("init", f"--train_data={name}", *flags, cwd=tmp_path, status=status)
        if status != 0:
            assert result.stdout == ""
            return result.stderr
        (tmp_path / "elsewhere").mkdir(exist_ok=True)
        (tmp_path / "elsewhere/init.pbtxt").write_text(result.stdout)
        return tmp_path / "elsewhere/init.pbtxt"

    return propose


def loaded(config):
    return json.loads(run("dump_config", f"--config={config}", "--format=json").stdout)


def readings(config):
    """By column: the kind and settings of each slot that reads it."""
    found = {}
    for slot in loaded(config)["data"]["slots"]:
        names = slot.pop("name")
        for column in slot.pop("column", names):
            found.setdefault(column, {}).update(slot)
    return found


def result(config, out, *flags):
    return json.loads(train(config, out, *flags).stdout)


LABEL = {"y": lambda i, y, draw: y}
SIGNAL = {"x": lambda i, y, draw: round(draw.gauss(3 * y, 1), 2)}
NUMBER = {"floats": {"standardize": True}, "buckets": {"count": 4}}
WORDS = {"text": {"lowercase": True, "split_punctuation": True}}


def some(y, draw, prefix=""):
    return [f"{prefix}{50 * y + draw.randrange(50)}" for _ in range(draw.randint(1, 4))]


# Each of these alone gives the label away.
TELLING = {
    "number": (lambda i, y, draw: draw.choice(["", "NA", *[round(draw.gauss(4 * y, 1), 2)] * 30]), NUMBER),
    "amount": (
        lambda i, y, draw: round(math.exp(draw.gauss(4 * y, 1)), 2),
        NUMBER | {"floats": {"log1p": True, "standardize": True}},
    ),
    "small": (lambda i, y, draw: 2 * draw.randrange(20) + y, NUMBER | {"ids": {}}),
    "city": (lambda i, y, draw: draw.choice([["New York", "Rome"], ["San Jose", "La Paz"]][y]), {"ids": {}}),
    "userId": (lambda i, y, draw: 2 * draw.randrange(60) + y, {"ids": {}}),
    "huge": (lambda i, y, draw: 2**60 + 2 * draw.randrange(60) + y, {"ids": {}}),
    "padded": (lambda i, y, draw: f"{2 * draw.randrange(60) + y:05}", {"ids": {}}),
    "version": (lambda i, y, draw: [["1.2E+11", "a"], ["[b", "c"]][y][i % 2], {"ids": {"verbatim": True}}),
    "python": (lambda i, y, draw: str(some(y, draw, "b")), {"ids": {"separator": " "}}),
    "spaced": (lambda i, y, draw: " ".join(some(y, draw)), {"ids": {"separator": " "}}),
    "commas": (lambda i, y, draw: ",".join(some(y, draw)), {"ids": {"separator": ","}}),
    "genres": (lambda i, y, draw: "|".join(some(y, draw, "g")), {"ids": {"separator": "|"}}),
    "weighted": (
        lambda i, y, draw: " ".join(f"{key}:0.5" for key in some(y, draw)),
        {"ids": {"separator": " ", "weighted": True}},
    ),
    "vector": (
        lambda i, y, draw: str([round(draw.gauss(2 * y, 1), 2) for _ in range(3)]),
        {"floats": {"size": 3, "standardize": True}},
    ),
    "review": (
        lambda i, y, draw: " ".join(draw.choices(["it", "was,", "the", "a\nfilm"], k=5)) + [" Bad!", " good."][y],
        WORDS,
    ),
    "评论": (
        lambda i, y, draw: "".join(draw.choices("这本书的内容很是，", k=8)) + "差好"[y],
        {"text": {"lowercase": True, "split_characters": True, "word_ngrams": 2}},
    ),
}


@pytest.mark.parametrize("name", TELLING)
def test_each_kind_of_column_is_recognised_and_learned_from(init, out, name):
    make, expected = TELLING[name]
    config = init(as_csv(table(LABEL | {name: make})), "--label=y")
    assert readings(config) == {"y": {"label": {}}, name: expected}
    assert result(config, out, "--num_passes=4")["auc"] > 0.93


def test_columns_that_cannot_help_are_left_out_by_name(init):
    useless = {
        "row": lambda i, y, draw: i,
        "shuffled": lambda i, y, draw: i * 7 % 1000,
        "token": lambda i, y, draw: f"{draw.getrandbits(64):x}",
        "when": lambda i, y, draw: f"2020-01-{i % 28 + 1:02} 10:{i // 28:02}:00",
        "country": lambda i, y, draw: "CN",
        "blank": lambda i, y, draw: "",
        "answer": lambda i, y, draw: y,
    }
    config = init(as_csv(table(LABEL | SIGNAL | useless)), "--label=y", "--ignore=answer")
    assert readings(config).keys() == {"y", "x"}
    comments = "".join(line for line in config.read_text().splitlines() if "# Left out" in line)
    assert all(f'"{name}"' in comments for name in useless)


@pytest.mark.parametrize("stray", ["twelve", "1,200"])
def test_a_stray_word_among_numbers_is_pointed_out(init, out, tmp_path, stray):
    config = init(as_csv(table(LABEL | {"x": lambda i, y, draw: stray if i == 900 else y * 9 + i % 5})), "--label=y")
    assert f'"{stray}" is not a number' in config.read_text()
    assert f'"x" is read as ids: "{stray}"' in run("init", "--train_data=data.csv", "--label=y", cwd=tmp_path).stderr
    assert result(config, out, "--num_passes=2")["auc"] > 0.9


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("form", ["${0}{1}.24", "{0},{1}", "{0},{1}.24", "{0}.{1},24", "{0}.4%", "-{0},5 €"])
def test_dressed_numbers_are_refused_by_name(init, column, form):
    def dressed(i, y, draw):
        return "NA" if i % 7 == 3 else form.format(draw.randrange(1, 999), draw.randrange(100, 999))

    rows = table(LABEL | {"x": lambda i, y, draw: i % 5, column: dressed})
    assert f'the column "{column}" holds numbers with a currency' in init(as_csv(rows), "--label=y", status=2)


@pytest.mark.parametrize("values", [(0, 1), (-1, 1), ("False", "True"), (1, 2), (5, 10), (-2, -1), ("ham", 'sp"am')])
def test_two_values_give_the_probability_of_the_second(init, out, tmp_path, values):
    rows = table({"y": lambda i, y, draw: "" if i == 7 else values[y and i % 2], "x": lambda i, y, draw: y * (i % 2)})
    train(init(as_csv(rows), "--label=y"), out)
    low, high = fields(run("infer", f"--model={out}", stdin="x\n0\n1\n").stdout)
    assert float(low[0]) < 0.1 and float(high[0]) > 0.9


@pytest.mark.parametrize("names", [["红", "green", "blue"], ["3", "1", "2"]])
def test_a_few_values_are_classes(init, out, names):
    rows = table({"y": lambda i, y, draw: names[i % 3], "x": lambda i, y, draw: round(draw.gauss(i % 3, 0.1), 2)})
    train(init(as_csv(rows), "--label=y"), out)
    assert [
        line[0] for line in fields(run("infer", f"--model={out}", "--top_k=1", stdin="x\n0\n1\n2\n").stdout)
    ] == names


@pytest.mark.parametrize("values", [(0, 1), (2, 4), (2.5, 10)])
def test_missing_labels_beside_two_numbers_are_skipped(init, out, values):
    label = {"y": lambda i, y, draw: ["NA", "null", "", "nan"][i % 4] if i < 40 else values[y]}
    config = init(as_csv(table(label | SIGNAL)), "--label=y")
    assert "logistic" in loaded(config)["model"]["layers"][-1]
    assert "40 of the rows read have no label" in config.read_text()
    assert result(config, out)["auc"] > 0.9


def test_a_missing_label_is_not_one_of_several_numbered_classes(init, out):
    config = init("y,x\n" + "NA,a\n,b\n" * 5 + "1,a\n2,b\n3,c\n" * 50, "--label=y")
    assert '3 classes, with values such as: ["1", "2", "3"]' in config.read_text()
    train(config, out)
    ranked = run("infer", f"--model={out}", f"--input={config.parent.parent}/data.csv", "--top_k=4").stdout
    assert set(ranked.splitlines()[0].split("\t")[::2]) - {""} == {"1", "2", "3"}


def test_a_misspelt_label_shows_in_the_config(init):
    config = init("y,x\n" + "ham,a\nspam,b\n" * 50 + "Spam,b\n", "--label=y")
    assert '3 classes, with values such as: ["ham", "spam", "Spam"]' in config.read_text()


def test_very_many_classes_are_sampled(init, out):
    rows = table({"item": lambda i, y, draw: i % 6000, "query": lambda i, y, draw: f"q{i % 1000}"}, 30000)
    config = init(as_csv(rows), "--label=item")
    assert "nce" in loaded(config)["model"]["layers"][-1]
    assert result(config, out)["recall@10"] > 0.8


def test_a_list_of_labels_has_as_many_classes_as_items(init, out):
    def tags(i, y, draw):
        return "|".join([f"t{y}", *map(str, draw.sample(range(100), 3))])

    config = init(as_csv(table({"tags": tags} | SIGNAL, 6000)), "--label=tags")
    assert "softmax" in loaded(config)["model"]["layers"][-1]
    assert result(config, out, "--num_passes=2")["accuracy"] > 0.85


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_a_number_is_learned_at_any_scale(init, out, unit):
    rows = table({"y": lambda i, y, draw: (100 + i % 37 + 0.5) * unit, "x": lambda i, y, draw: i % 37 + 0.25})
    assert result(init(as_csv(rows), "--label=y"), out, "--num_passes=8")["rmse"] < unit
    run("export", f"--model={out}", "--format=onnx", f"--output={out}/served")


def test_label_type_overrules_the_guess(init):
    rows = as_csv(table({"y": lambda i, y, draw: i % 5, "z": lambda i, y, draw: i % 50} | SIGNAL))
    for flags, loss in [
        (["--label=y"], "softmax"),
        (["--label=y", "--label_type=number"], "squared"),
        (["--label=z"], "squared"),
        (["--label=z", "--label_type=class"], "softmax"),
    ]:
        assert loss in loaded(init(rows, *flags))["model"]["layers"][-1]


PLAIN = table(LABEL | SIGNAL | {"kind": lambda i, y, draw: draw.choice("abc")})
FORMS = {
    "tabs": (as_csv(PLAIN, "\t"), "y"),
    "bars": (as_csv(PLAIN, "|"), "y"),
    "gzip": (gzip.compress(as_csv(PLAIN).encode()), "y"),
    "byte_order_mark": ("\ufeff" + as_csv(PLAIN), "Y"),
    "decimal_commas": (as_csv(PLAIN, ";").replace(".", ","), "y"),
    "title": ("Report, May\n\n" + as_csv(PLAIN), "y"),
    "padded_title": ("Report,,\n" + as_csv(PLAIN), "y"),
    "position": (as_csv(PLAIN), "1"),
    "no_header": (as_csv(PLAIN[1:]), "1"),
    "numbered_header": (as_csv([[0, 1, 2], *PLAIN[1:]]), "0"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_gives_the_same_readings_of_all_its_rows(init, out, form):
    expected = list(readings(init(as_csv(PLAIN), "--label=y")).values())
    config = init(FORMS[form][0], f"--label={FORMS[form][1]}")
    assert list(readings(config).values()) == expected
    trained = result(config, out, "--num_passes=1")
    assert trained["samples"] + trained["examples"] == 1000 and trained["auc"] > 0.9


def test_a_header_above_words_alone_is_found(init):
    rows = table({"verdict": lambda i, y, draw: ["ham", "spam"][y], "word": lambda i, y, draw: "ab"[y]})
    assert readings(init(as_csv(rows), "--label=1")).keys() == {"verdict", "word"}
    assert readings(init(as_csv(rows[1:]), "--label=1")).keys() == {"c1", "c2"}


def test_names_stay_text(init, out, tmp_path):
    names = [
        'say "hi"',
        "two\nlines } #",
        "价格",
        "back\\slash",
        "a{1..3}",
        "",
        "twin",
        "twin",
        "fields",
        "numbers",
        "7",
    ]
    label = 'y"\n} seed: 5 #'
    rows = table({label: LABEL["y"]} | {n: lambda i, y, draw: "abcd"[2 * y + draw.randrange(2)] for n in range(11)})
    config = init(as_csv([[label, *names], *rows[1:]]), f"--label={label}", name='a [b] "c"*.csv')
    # The 7th column cannot go by position, which another column has as its name.
    assert readings(config).keys() == {label, *names[:4], "6", "8", "9", *names[-3:]}
    assert "seed" not in loaded(config)
    assert result(config, out, "--num_passes=1")["auc"] == 1
    assert len(run("infer", f"--model={out}", f"--input={tmp_path}/a *").stdout.splitlines()) == 1000


def test_a_pattern_stays_a_pattern_in_a_folder_with_an_odd_name(tmp_path, out):
    folder = tmp_path / "logs [May]"
    folder.mkdir()
    (folder / "0.csv").write_text("")
    (folder / "1.csv").write_text(as_csv(PLAIN))
    (folder / "2.csv").write_text(as_csv(row[::-1] for row in PLAIN))
    (tmp_path / "init.pbtxt").write_text(run("init", "--train_data=*.csv", "--label=y", cwd=folder).stdout)
    trained = result(tmp_path / "init.pbtxt", out, "--num_passes=1")
    assert trained["samples"] + trained["examples"] == 2000


@pytest.mark.parametrize(
    ("rows", "batch", "passes", "holdout"), [(12, 16, 30, None), (1000, 32, 8, 0.1), (1_000_000, 1024, 2, 0.05)]
)
def test_batches_and_passes_suit_the_size(init, out, rows, batch, passes, holdout):
    config = init("y,x\n" + "0,a\n1,b\n" * (rows // 2), "--label=y")
    chosen = loaded(config)
    assert (chosen["optimizer"]["batch_size"], chosen["num_passes"]) == (batch, passes)
    assert chosen["data"].get("holdout") == holdout and ("early_stopping" in chosen) == bool(holdout)
    if rows < 100:
        assert result(config, out)["train_loss"] < 0.5


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("click,x\n1,2\n0,3\n", ["--label=clik"], 'Did you mean "click"?'),
        ("1,2\n0,3\n", ["--label=click"], "If the file has no header, give a position"),
        ("1,2\n0,3\n", ["--label=3"], "from 1 to 2"),
        ("y,x\n1,2\n1,3\n", ["--label=y"], "fewer than two values"),
        ("y,x\n1,2\n0,2\n", ["--label=y"], "no column but the label"),
        ("y,x\n1,2\n0,3\n1,2,3\n", ["--label=y"], "data.csv:4: the record has 3 columns"),
        ("y,x\na,2\nb,3\nc,4\n", ["--label=y"], "names no classes"),
        ("y,x\na,2\nb,3\n", ["--label=y", "--label_type=number"], '"a" is not a number'),
        ("y,x\n1,2\n0,3\n", ["--label=y", "--ignore=y"], "--ignore names the label"),
        ("", ["--label=y"], "init needs records"),
        ("y,x\n", ["--label=y"], "init needs records"),
        ("y,x\n1,2\n".encode("utf-16"), ["--label=y"], "UTF-16"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(init, content, flags, message):
    assert message in init(content, *flags, status=2)


def test_a_pipe_is_refused():
    assert "cannot name a pipe" in run("init", "--train_data=-", "--label=y", stdin="y,x\n", status=2).stderr


@pytest.mark.parametrize(("sample", "least"), [("census.csv", 0.89), ("click_log.tsv", 0.75)])
def test_it_learns_the_shipped_samples(init, out, sample, least):
    train(init((SAMPLES / sample).read_text(), "--label=1"), out)
    test = SAMPLES / sample.replace(".", "_test.")
    labels = [line[0] for line in test.read_text().splitlines() if line[0] in "01"]
    assert auc(labels, run("infer", f"--model={out}", f"--input={test}").stdout.split()) > least
