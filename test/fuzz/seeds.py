"""Writes the first inputs of each fuzz target, seeded mutations of them, and the files that the targets start from.

Usage: seeds.py FOLDER MUTATIONS_PER_TARGET
"""

import gzip
import io
import json
import random
import re
import struct
import subprocess
import sys
import tarfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

import layer_cases
import legacy_cases
from harness import ROOT, SHIPPED_CONFIGS, command, contents, train
from layer_data import SLOTS
from legacy_harness import OldNetwork, as_text, parameter_bytes, varint, wire, write_proto_data

TABLE_SLOTS = """slots { name: "a" ids {} } slots { name: "b" floats { size: 2 standardize: true } }
    slots { name: "c" text { max_char_ngram: 3 word_ngrams: 2 lowercase: true split_punctuation: true } }
    slots { name: "x" cross { input: ["a", "c"] } }"""
NUMBER_SLOTS = """slots { name: "l" label {} } slots { name: "q" buckets { count: 3 } }
    slots { name: "s" floats { size: 2 sequence: true } } slots { name: "p" windows { of: "s" size: 2 } }
    slots { name: "w" ids { weighted: true max_length: 2 } } slots { name: "ww" cross { input: ["w", "w"] } }"""
LIST_SLOTS = 'slots { name: "a" ids {} } slots { name: "b" floats { size: 2 log1p: true } }'
TABLE = "a\tb\tc\n[1, 2L, u'\\u4e66\\x41']\t[0.5, -1]\t\"x\ty\"\r\n7.0\t1 NA\t书 Z!\n"
MODEL = """
data {
  train_files: "test.tsv"
  slots { name: ["query", "book"] ids {} }
  slots { name: "x" floats { standardize: true } }
  slots { name: "range" column: "x" buckets { count: 2 } }
}
model {
  layers { name: "embed" input: "query" embedding { size: 2 } }
  layers { name: "hidden" input: ["embed", "x"] fc { size: 2 } }
  layers { name: "books" input: "hidden" nce { label: "book" negatives: 2 } }
  layers { name: "ranges" input: "hidden" softmax { label: "range" } }
  metrics { input: "books" recall { k: 2 } }
}
optimizer { learning_rate: 0.5 adagrad {} }
"""


def proto_records(folder):
    """A list of ids with weights, a dense vector and a label."""
    sparse = wire((1, struct.pack("<2f", 1, 2)), (2, varint(0) + varint(1)))
    sample = wire((1, 1), (2, sparse), (2, wire((1, struct.pack("<2f", 3, 4)))), (3, varint(1)))
    return write_proto_data(folder / "records.bin", [(2, 2), (0, 2), (3, 2)], [sample] * 2).read_bytes()


def data(folder):
    yield TABLE_SLOTS, TABLE
    yield TABLE_SLOTS, gzip.compress(TABLE.encode(), mtime=0)
    yield "format: CSV group_column: 'b' max_bad_records: 2 " + TABLE_SLOTS, 'a,b,c\n"[\'a\']",1 2,"x\n""y"\n7,1 2,z\n'
    numbers = "true;1,5;1 2 3 4;a:1 b:2;1\n-1;;[];7:0,5;2\n"
    dialect = "format: CSV separator: ';' decimal_comma: true weight_column: 'k' "
    yield dialect + "columns: ['l', 'q', 's', 'w', 'k'] " + NUMBER_SLOTS, numbers
    yield "format: SESSIONS holdout: 0.2 slots { name: ['prefix', 'next'] ids {} }", "1 2 1 a\n[4, 'b']\n5 6\n"
    yield "format: TEXT context { min_count: 1 subsample: 0.1 } slots { name: ['word', 'context'] ids {} }", "a 书 a\n"
    yield "format: FASTTEXT slots { name: 'labels' ids {} } slots { name: 'text' text {} }", "__label__a b\u00a0c\n"
    features = "slots { name: 'features' ids {} } slots { name: 'd' column: 'features' floats { size: 9 } }"
    yield "format: LIBSVM slots { name: 'grade' column: 'label' label {} } " + features, "1 qid:1 1:0.5 2:1e2 # c\n"
    yield "format: LIBFFM slots { name: ['features', 'field1'] ids {} }", "1 0:1:0.5 1:2:1\n0 1:3:2\n"
    yield "format: MULTISLOT columns: ['a', 'b'] " + LIST_SLOTS, "3 1 2 18446744073709551615 2 0.5 1\n"
    yield "format: SLOT_FEASIGN " + LIST_SLOTS, "a:1 b:2 other:3 a:4 b:5\n"
    yield "format: FEASIGN_SLOT " + LIST_SLOTS, "1:a 2:b 3:other 4:a 5:b\n"
    yield "format: SIMPLE slots { name: 'label' label {} } slots { name: 'features' floats { size: 2 } }", "1 0.5 2\n"
    slots = "slots { name: 'slot0' ids { weighted: true } } slots { name: 'slot1' floats { size: 2 sequence: true } }"
    yield "format: PROTO " + slots, proto_records(folder)


def side_files(_):
    yield "vectors", "2 2\na 0.5 1\n7 -1 2e3\n"
    yield "vocabulary", "a\t3\n7\t2\n8.0\n"
    yield "noise", "a\t0.5\n7\t2\n"
    yield "queries", "2\n1\n"
    times = ["2016-01-01", "2016-01-02T10:00:00.5Z", "20160110", "1460000000000"]
    clicks = (f"{session};{item};{len(item)};{time}\n" for session, time in enumerate(times) for item in ("7", "a b"))
    yield "clicks", "session_id;item_id;timeframe;eventdate\n" + "".join(clicks)


def config(_):
    for file in SHIPPED_CONFIGS:
        yield "pbtxt", re.sub(r"#.*\n", "", file.read_text())
        dump = command("dump_config", f"--config={file}", "--format=binary")
        yield "pb", subprocess.run(dump, capture_output=True, check=True).stdout
    for case in layer_cases.cases(3):
        yield "json", json.dumps({"data": {"slots": SLOTS}, "model": {"layers": layer_cases.network(case, 3)}})


def overrides(_):
    yield "", "optimizer.batch_size=256\nmodel.layers[hidden].fc.size=8\noptimizer.ftrl={beta: 1}\nmodel.metrics[0]="
    yield "", "data.slots+=name: 'c{01..3}' ids {}\ndata.columns=a,'b',c{1..2}\ndata.train_files=[../a*, b]"
    yield "", "model.layers.1.input[0]=x\nmodel.layers[0].embedding.pool=\ndata.slots[0].name+=[q]\ndata.format=CSV"


def init(_):
    rows = [["y", "User ID", "price", "tags", "note"]]
    rows += [[str(n % 2), f"u{n % 3}", f"{n * n}.5", f'"[{n % 4}, 9]"', f'"a 书 b c d {n}"'] for n in range(12)]
    for label, separator, title in [("y", ",", ""), ("price", "\t", "Sales\n\n"), ("User ID", ";", "")]:
        yield label, title + "".join(separator.join(row) + "\n" for row in rows)
    yield "1", "".join(",".join(row) + "\n" for row in rows[1:])


def model(folder):
    """Trains the model whose files the target replaces."""
    (folder / "model").mkdir()
    (folder / "model/test.tsv").write_text("query\tbook\tx\nq\ta\t1\n7\tb\t2\nq\t3\t4\n")
    (folder / "model/model.pbtxt").write_text(MODEL)
    train(folder / "model/model.pbtxt", folder / "model")
    for name, content in sorted(contents(folder / "model/pass-00000").items()):
        # The target puts the manifest's checksum in front.
        yield name, content.split(b"\n", 1)[1] if name == "manifest.json" else content


def binary_network():
    """A data layer and a layer with one parameter, whose deviation is a float as in version 0.9."""
    layers = [(1, "x"), (2, "data"), (3, 2)], [(1, "y"), (2, "fc"), (3, 1), (5, wire((1, "x"), (2, "w")))]
    parameter = wire((1, "w"), (2, 2), (6, 0.5), (9, 2), (9, 1))
    return wire((1, "nn"), *((2, wire(*layer)) for layer in layers), (3, parameter), (4, "x"), (5, "y"))


def legacy_config(_):
    types = ",".join(f"{name}:{type_}" for name, (_, type_) in legacy_cases.DATA.items())
    optimizer = {"algorithm": "sgd", "batch_size": 9, "learning_rate": 0.1, "learning_method": "adam"}
    for build in legacy_cases.CASES.values():
        net = OldNetwork(**{name: size for name, (size, _) in legacy_cases.DATA.items()})
        build(net)
        yield types, as_text({"model_config": net.model(), "opt_config": optimizer})
    net = OldNetwork(words=2, x=2, label=2)
    net.add("fc", 2, net.read("words", "w", 2, 2), name="p", active_type="softmax")
    net.add("multi-class-cross-entropy", 1, "p", "label")
    net.evaluators.append({"name": "error", "type": "classification_error", "input_layers": ["p", "label"]})
    yield "", as_text({"model_config": net.model(), "data_config": {"type": "proto", "files": "list"}})
    yield "", binary_network()


def legacy_weights(_):
    weight = parameter_bytes([1, 2])
    yield "pass", weight
    yield "pass", parameter_bytes([1, 2], "<f8")
    yield "merged", struct.pack("<Q", len(binary_network())) + binary_network() + weight
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in {"w": weight, "w.protobuf": wire((1, "w"), (2, 2), (9, 2))}.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    yield "tar", archive.getvalue()[:3072]


def server(_):
    def array(code, *values):
        content = struct.pack(f"<{len(values)}{code}", *values)
        return struct.pack("<Q", len(values)) + content + bytes(-len(content) % 8)

    def call(header, *arrays):
        encode = ["protoc", "--encode=pt.proto.CallHeader", "proto/pserver.proto"]
        encoded = subprocess.run(encode, input=header.encode(), cwd=ROOT, capture_output=True, check=True).stdout
        return b"".join(bytes([len(piece)]) + piece for piece in (encoded, b"".join(arrays)))

    keys, rows, nothing = array("Q", 7, 2**64 - 1), array("f", 1, 2, 3, 4), array("f")
    weight = "weights { width: 2 init { uniform: 1 } update { learning_rate: 0.1 %s {} } }"
    ledger = "tables { admit_after: 2 expire_after: 1 ledger: 1 } tables {} weights { table: 1 width: 2 } "
    for spec, more in [("tables {} clip_norm: 1 " + weight % "adam", []), (ledger + weight % "ftrl", [nothing])]:
        calls = [call("join { number: 1 }"), call("beat {}"), call(f"open {{ {spec} }}")]
        calls.append(call("import_rows { weights: 0 }", array("Q", 8), array("f", 1e30, 1e30), nothing))
        calls += [call("import_rows { weights: 0 }", keys, rows, nothing), call("pull { train: true }", keys, *more)]
        for number in (1, 2):
            calls.append(call(f"push {{ number: {number} update: {number} rate_factor: 1 }}", keys, *more * 2, rows))
            calls.append(call(f"apply {{ number: {number} squared_length: 4 }}"))
        calls += [call("export_rows { count: 5 }"), call("notes { post: 1 read: 1 }", array("B", 1)), call("leave {}")]
        yield "", b"".join(calls)


def mutate(content, draw):
    """Replaces a few short runs, or whole numbers, by troublesome bytes or by another part of the content."""
    troublesome = [*(bytes([byte]) for byte in b"\0\x01\x7f\xff\"'\\[]{},:\t\n\r .-"), b""]
    extremes = [b"0", b"1", b"-1", b"3e38", b"nan", b"2147483647", b"4294967295", b"18446744073709551615"]
    for _ in range(draw.randint(1, 3)):
        numbers = list(re.finditer(rb"\d+", content))
        if numbers and draw.random() < 0.4:
            (begin, end), new = draw.choice(numbers).span(), draw.choice(extremes)
        else:
            begin, source = (draw.randint(0, len(content)) for _ in range(2))
            end, new = begin + draw.randrange(3), draw.choice([*troublesome, content[source : source + 9]])
        content = content[:begin] + new + content[end:]
    return content


def main(folder, mutations):
    for target in (data, side_files, config, overrides, init, model, legacy_config, legacy_weights, server):
        seeds = [(kind, text.encode() if isinstance(text, str) else text) for kind, text in target(folder)]
        draw = random.Random(1)
        seeds += [(kind, mutate(content, draw)) for kind, content in draw.choices(seeds, k=mutations)]
        (folder / "seeds" / target.__name__).mkdir(parents=True)
        for number, (kind, content) in enumerate(seeds):
            line = kind.replace("\n", " ").encode() + b"\n"
            (folder / "seeds" / target.__name__ / str(number)).write_bytes(line + content)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
