"""Starting jobs under mpirun or by hand, on loopback, and a link that a test can cut."""

import contextlib
import json
import os
import select
import shutil
import socket
import subprocess
import threading
import time

import numpy as np
from harness import BINARY, command, load_weights

PSERVER = BINARY.with_name("paddle_pserver")
LAUNCHER = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1"]
LAUNCHER += ["--mca", "btl", "self,vader", "--mca", "mpi_yield_when_idle", "1"]
if shutil.which("prterun"):
    # Open MPI 5 uses loopback only where there is no other network.
    MPIRUN = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *LAUNCHER]
    # Without this, Debian 13's mpirun crashes on any command line with a colon.
    MPIRUN += ["--pmixmca", "pmdl", "^ompi"]
else:
    MPIRUN = LAUNCHER = [*LAUNCHER, "--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated"]
PATIENCE = 120
ENDLESS = ["--num_passes=1000000", "--set=checkpoint.keep_passes=2"]

# Each record has an id of its own, whose weight halves its distance from 1 whenever the record is trained on.
COUNTING_CONFIG = """
data {
  train_files: "train.tsv"
  columns: ["id", "one", "filler"]
  slots { name: "id" ids {} }
  slots { name: "one" label {} }
}
model {
  layers { name: "visits" input: "id" embedding { size: 1 } init { constant: 0 } }
  layers { name: "loss" input: "visits" squared { label: "one" } }
  sum_loss: true
}
optimizer { batch_size: 100 learning_rate: 0.25 sgd {} }
"""


def counting_records(ids, filler=200):
    return "".join(f"{key}\t1\t{key * 2654435761 % 10**9:0{filler}}\n" for key in ids)


def visits(model):
    """By id of the counting model: how often it has been trained on."""
    return {key: round(-np.log2(1 - row[0]), 3) for key, row in load_weights(model)["visits.id"].items()}


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def mpi_command(trainers, servers, config, save_dir, *flags):
    train = command("train", f"--config={config}", f"--save_dir={save_dir}", *flags)
    return [*MPIRUN, *(["-np", str(servers), str(PSERVER), ":"] if servers else []), "-np", str(trainers), *train]


def mpi_train(trainers, servers, config, save_dir, *flags, status=0):
    words = mpi_command(trainers, servers, config, save_dir, *flags)
    result = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == status, result.stderr
    return result


class Process(subprocess.Popen):
    def __init__(self, words, log, **options):
        self.log_file = log
        with log.open("w") as errors:
            super().__init__(
                words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True, **options
            )

    @property
    def log(self):
        return self.log_file.read_text()

    def ends_with(self, status):
        """Returns the log."""
        assert self.wait(PATIENCE) == status, self.log
        return self.log

    def result(self):
        self.ends_with(0)
        return json.loads(self.stdout.read())


class Hand:
    """Starts processes by hand, and kills those that are left when the test ends."""

    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, words, secret="secret"):
        environment = os.environ | {"PADDLE_SECRET_FILE": str(self.folder / secret)}
        self.started.append(Process(words, self.folder / f"{len(self.started)}.log", env=environment))
        return self.started[-1]

    def server(self, *flags, port=0):
        server = self.start([PSERVER, f"--port={port}", *flags])
        server.address = server.stdout.readline().strip()
        assert server.address, server.log
        server.port = int(server.address.rpartition(":")[2])
        return server

    def trainer(self, servers, config, save_dir, *flags, rank=0, of=1, under=(), **options):
        addresses = ",".join(server.address for server in servers)
        place = [f"--pservers={addresses}", f"--trainer_id={rank}", f"--num_trainers={of}"]
        words = command("train", f"--config={config}", f"--save_dir={save_dir}", *place, *flags)
        return self.start([*under, *words], **options)

    def trainers(self, count, servers, config, save_dir, *flags):
        return [self.trainer(servers, config, save_dir, *flags, rank=rank, of=count) for rank in range(count)]


class Link:
    """Carries connections to a server. Once `moment()` holds as it is about to pass rows on, it calls `accident`."""

    def __init__(self, port=None, moment=lambda: False, accident=None):
        self.port, self.moment, self.accident = port, moment, accident
        self.happened, self.whole = threading.Event(), threading.Event()
        self.whole.set()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.ends, self.lock = [], threading.Lock()
        threading.Thread(target=self.accept, daemon=True).start()

    def cut(self, seconds):
        """Nothing passes for a while, and then every connection is gone, with whatever was on its way."""
        self.whole.clear()

        def heal():
            for end in list(self.ends):
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
            self.whole.set()

        threading.Timer(seconds, heal).start()

    def accept(self):
        while True:
            threading.Thread(target=self.carry, args=[self.listener.accept()[0]], daemon=True).start()

    def carry(self, near):
        with contextlib.suppress(OSError), near, socket.socket() as far:
            if self.port is None:
                return
            far.connect(("127.0.0.1", self.port))
            for end in near, far:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.ends.append(end)
            while True:
                for source in select.select([near, far], [], [])[0]:
                    if not (data := source.recv(1 << 20)):
                        return
                    # Heartbeats and notes are shorter. An answer is lost after the server has acted on the call.
                    with self.lock:
                        if source is far and len(data) > 400 and not self.happened.is_set() and self.moment():
                            self.accident()
                            self.happened.set()
                    self.whole.wait()
                    (far if source is near else near).sendall(data)
