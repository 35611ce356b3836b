"""Writing configs, weights and data as PaddlePaddle 0.9 to 0.11 did."""

import json
import struct

import numpy as np
import pytest
from harness import ROOT, run

SHARED = ROOT.parent / "shared/data"
needs_shared = pytest.mark.skipif(not (SHARED / "legacy_paddle").exists(), reason="needs ../shared/data")


def as_text(message):
    """Protobuf's text format, of a dict whose lists are repeated fields."""
    lines = []
    for name, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            lines.append(
                f"{name} {{\n{as_text(value)}}}" if isinstance(value, dict) else f"{name}: {json.dumps(value)}"
            )
    return "".join(line + "\n" for line in lines)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def wire(*fields):
    """Protobuf's binary format, of pairs of a field's number and its value. A float takes four bytes."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        elif isinstance(value, float):
            encoded += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(content)) + content
    return encoded


def write_proto_data(path, slots, samples):
    """`slots` are pairs of a type and a dim, and `samples` are encoded DataSamples."""
    header = wire(*((1, wire((1, kind), (2, dim))) for kind, dim in slots))
    path.write_bytes(b"".join(varint(len(message)) + message for message in [header, *samples]))
    return path


def parameter_bytes(values, dtype="<f4"):
    values = np.asarray(values, dtype)
    return struct.pack("<iIQ", 0, values.itemsize, values.size) + values.tobytes()


class OldNetwork:
    """A ModelConfig, with random values for its parameters."""

    def __init__(self, **data):
        self.layers = [{"name": name, "type": "data", "size": size} for name, size in data.items()]
        self.inputs, self.parameters, self.evaluators, self.values = list(data), [], [], {}
        self.random = np.random.default_rng(0)

    def parameter(self, name, *dims, **settings):
        if name not in self.values:
            self.parameters.append({"name": name, "size": int(np.prod(dims)), "dims": list(dims), "initial_std": 0.3})
            self.parameters[-1].update(settings)
            self.values[name] = self.random.uniform(-0.8, 0.8, dims).astype("f4").astype(float)
        return name

    def read(self, layer, weight=None, *dims, projection=None, **settings):
        """An input, with a parameter and a projection if they are named."""
        config = {"input_layer_name": layer}
        if weight:
            config["input_parameter_name"] = self.parameter(weight, *dims)
        return config | ({"proj_conf": {"type": projection, **settings}} if projection else {})

    def add(self, type_, size, *inputs, name="out", bias=0, **settings):
        layer = {"name": name, "type": type_, "size": size, **settings}
        layer["inputs"] = [self.read(given) if isinstance(given, str) else given for given in inputs]
        if bias:
            layer["bias_parameter_name"] = self.parameter(name + ".wbias", 1, bias)
        self.layers.append(layer)
        return name

    def model(self):
        names = {"input_layer_names": self.inputs, "output_layer_names": self.layers[-1]["name"]}
        return {
            "type": "nn",
            "layers": self.layers,
            "parameters": self.parameters,
            "evaluators": self.evaluators,
        } | names

    def write(self, folder, optimizer=None, **others):
        """Writes the config, whole if it has an optimizer, and returns its path."""
        config = self.model()
        if optimizer is not None:
            settings = {"algorithm": "sgd", "batch_size": 100, "learning_rate": 0.01} | optimizer
            config = {"model_config": config, "opt_config": settings, **others}
        (folder / "old.protostr").write_text(as_text(config))
        return folder / "old.protostr"

    def save(self, folder):
        """Writes a pass directory, and returns its path."""
        directory = folder / "old/pass-00000"
        directory.mkdir(parents=True)
        (directory / "done").write_text("0.11.0")
        for name, values in self.values.items():
            (directory / name).write_bytes(parameter_bytes(values))
        return directory


def old_run(*flags, **options):
    """A command line with no command."""
    return run(*flags, "--trainer_count=1", **options)


def predictions(model, data, *flags):
    printed = run("infer", f"--model={model}", f"--input={data}", *flags).stdout
    return [np.array(line.split(), float) for line in printed.splitlines()]
