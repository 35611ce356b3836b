"""The records that the cases of layer_cases.py read, and a config that joins the two."""

import json

import numpy as np

# With empty lists and repeated ids. A pair is an id and its weight.
COLUMNS = "query weight user session bag tag tags mix click grade"
TRAINING = [
    (0, 0.5, [1], [1, 2, 3, 2, 4], [(1, 0.5), (2, 2)], [3], [1, 2], [(1, 0.4), (2, 1)], [1], [2]),
    (0, 0.5, [2], [5], [], [1], [4, 4, 3], [(3, 1)], [0], [0]),
    (0, 0.5, [1], [2, 2, 2], [(3, -1), (3, 0.25), (1, 1)], [3], [], [], [1], [3]),
    (0, 0.5, [], [], [], [2], [1], [(2, 2)], [1], [0]),
    (1, 2, [3], [6, 1, 6, 1, 1, 5], [(2, 1.5)], [5], [2, 5], [(1, 1)], [0], [1]),
    (1, 2, [], [3, 4], [(4, 1)], [1], [3], [(3, 0.5), (3, 0.5)], [1], [4]),
    (2, 1, [2], [4, 3, 6], [(1, 1), (4, 0.1)], [4], [5], [(1, 1)], [0], [1]),
]
# The ids above 6 are unknown to the model.
UNSEEN = [(3, 1.5, [9], [8, 2, 9], [(9, 2), (1, 3)], [2], [2, 3], [(2, 1)], [1], [2])]
ONE_RECORD, EMPTY_RECORD = slice(0, 1), slice(3, 4)

SLOTS = [
    {"name": ["user", "session", "kinds", "tag", "tags"], "ids": {"separator": " "}},
    {"name": ["bag", "mix"], "ids": {"weighted": True}},
    {"name": ["x"], "floats": {"size": 3}},
    {"name": ["t"], "floats": {}},
    {"name": ["click", "grade"], "label": {}},
    {"name": ["flags"], "label": {"size": 3}},
]


def make_records(rows):
    random = np.random.default_rng(0)
    records = [dict(zip(COLUMNS.split(), row)) for row in rows]
    for record in records:
        record["kinds"] = [click % 3 for click in record["session"]]
        record["x"], record["t"] = (random.uniform(-1, 1, size).round(2).tolist() for size in (3, 1))
        record["flags"] = random.choice([0, 0.25, 1], 3).tolist()
    return records


def write_config(folder, layers, variant):
    data = {"train_files": ["train.tsv"], "slots": SLOTS, "group_column": "query", "shuffle": False}
    if variant.get("weighted"):
        data["weight_column"] = "weight"
    model = {"layers": layers, **variant.get("model", {})}
    if variant.get("dense"):
        embeddings = [config for config in layers if "embedding" in config]
        tables = {config["embedding"].get("table", slot) for config in embeddings for slot in config["input"]}
        model["tables"] = [{"name": name, "dense_updates": True} for name in sorted(tables)]
    # The first run only moves biases and statistics off their starting values.
    config = {"data": data, "model": model, "optimizer": {"batch_size": 4, "learning_rate": 0.01, "adam": {}}}
    (folder / "model.json").write_text(json.dumps(config))
    return folder / "model.json"
