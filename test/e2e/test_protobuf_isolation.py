"""No other protobuf or Python on the machine can reach the trainer, and a build cannot mix versions."""

import os
import re
import subprocess

import pytest
from harness import BINARY, ROOT

PIN = re.search(r"set\(PT_PROTOBUF_VERSION (\S+)\)", (ROOT / "tools/cmake/Dependencies.cmake").read_text())[1]

CONFIG = """
data {
  format: CSV
  slots { name: ["education", "occupation"] ids {} }
  slots { name: "label" label {} }
}
model {
  layers { name: "weights" input: ["education", "occupation"] embedding { size: 4 } }
  layers { name: "logit" input: "weights" fc { size: 1 } }
  layers { name: "rich" input: "logit" logistic { label: "label" } }
}
"""


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def system_protobuf():
    return output("c++", "-print-file-name=libprotobuf.so").strip()


@pytest.fixture(scope="module")
def clashing_protobuf(system_protobuf, tmp_path_factory):
    """A library with all of protobuf's functions, each of which aborts."""
    folder = tmp_path_factory.mktemp("clash")
    names = re.findall(r" T (_ZNK?6google8protobuf\w+)", output("nm", "-D", system_protobuf))
    aliases = "".join(f'void {name}(void) __attribute__((alias("clash")));\n' for name in names)
    (folder / "clash.c").write_text("#include <unistd.h>\nstatic void clash(void) { _exit(99); }\n" + aliases)
    output("cc", "-shared", "-fPIC", folder / "clash.c", "-o", folder / "libprotobuf.so")
    # It does break a program that links protobuf in the usual way.
    protoc = subprocess.run(["protoc", "--version"], env=os.environ | {"LD_PRELOAD": str(folder / "libprotobuf.so")})
    assert protoc.returncode == 99
    return str(folder / "libprotobuf.so")


def test_version_names_the_pin():
    assert re.search(rf"protobuf {re.escape(PIN)}\b", output(BINARY, "--version"), re.IGNORECASE)


def test_binary_neither_needs_nor_exports_the_pinned_libraries():
    libraries, symbols = output("ldd", BINARY), output("nm", "-D", "-C", BINARY)
    assert "libc.so" in libraries and "malloc" in symbols
    assert re.findall(r"lib(?:protobuf|grpc|glog|gflags|absl|python)\S*", libraries) == []
    assert re.findall(r".*(?:protobuf|grpc|google::|gflags|absl::|\bPy_).*", symbols) == []


def test_training_is_the_same_beside_another_protobuf_and_a_broken_python(tmp_path, system_protobuf, clashing_protobuf):
    (tmp_path / "model.pbtxt").write_text(CONFIG)
    (tmp_path / "sitecustomize.py").write_text("import os; os._exit(98)\n")

    def weights(name, **environment):
        flags = ["--config=model.pbtxt", f"--train_data={ROOT}/configs/samples/census.csv", f"--save_dir={name}"]
        output(BINARY, "train", *flags, "--trainer_count=1", cwd=tmp_path, env=os.environ | environment)
        files = sorted((tmp_path / name).rglob("*.safetensors"))
        assert files
        return [file.read_bytes() for file in files]

    broken_python = {"PYTHONPATH": str(tmp_path), "PYTHONHOME": str(tmp_path / "missing")}
    clean = weights("clean")
    assert weights("system", LD_PRELOAD=system_protobuf, **broken_python) == clean
    assert weights("clashing", LD_PRELOAD=clashing_protobuf, **broken_python) == clean


def other_protoc(folder):
    (folder / "protoc").write_text("#!/bin/sh\necho libprotoc 3.5.1\n")
    (folder / "protoc").chmod(0o755)
    return f"-DPROTOC={folder}/protoc", f"{folder}/protoc"


def other_headers(folder):
    (folder / "google/protobuf/stubs").mkdir(parents=True)
    (folder / "google/protobuf/stubs/common.h").write_text("#define GOOGLE_PROTOBUF_VERSION 3005001\n")
    return f"-DCMAKE_CXX_FLAGS=-I{folder}", "the headers"


def other_archive(folder):
    (folder / "common.cc").write_text("""
        #include <cstdio>
        namespace google::protobuf::internal {
        void VerifyVersion(int, int, const char*) { std::fputs("but the installed version is 3.5.1.", stderr); }
        }""")
    output("c++", "-c", "common.cc", cwd=folder)
    output("ar", "rc", "libprotobuf.a", "common.o", cwd=folder)
    return f"-Dprotobuf_ARCHIVE={folder}/libprotobuf.a", f"{folder}/libprotobuf.a"


@pytest.mark.parametrize("make_part", [other_protoc, other_headers, other_archive])
def test_configuring_fails_when_a_part_differs_from_the_pin(tmp_path, make_part):
    flag, part = make_part(tmp_path)
    cmake = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-GNinja", flag], capture_output=True, text=True
    )
    assert cmake.returncode != 0
    assert f"Protobuf is pinned to {PIN}, but the version of {part} is 3.5.1." in " ".join(cmake.stderr.split())
