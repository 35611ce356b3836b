import pytest
from cluster_harness import Hand
from harness import CLICK_CONFIG, RANKER_CONFIG, click_log, query_log, train, write_workload


@pytest.fixture
def clicks(tmp_path):
    """The config of a click model, with train.tsv and test.tsv beside it."""
    return write_workload(tmp_path / "clicks", CLICK_CONFIG, click_log)


@pytest.fixture
def ranker(tmp_path):
    """The same for an NCE ranker."""
    return write_workload(tmp_path / "ranker", RANKER_CONFIG, query_log)


@pytest.fixture
def out(tmp_path):
    """A save directory that does not exist yet."""
    return tmp_path / "out"


@pytest.fixture
def hand(tmp_path):
    starter = Hand(tmp_path)
    yield starter
    for process in starter.started:
        process.kill()
        process.communicate()


def trained(folder, config, make_log):
    train(write_workload(folder, config, make_log), folder / "out", "--num_passes=3")
    return folder / "out"


@pytest.fixture(scope="session")
def click_model(tmp_path_factory):
    """The save directory of three passes, beside the workload's files. Tests must not change it."""
    return trained(tmp_path_factory.mktemp("click_model"), CLICK_CONFIG, click_log)


@pytest.fixture(scope="session")
def ranker_model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("ranker_model"), RANKER_CONFIG, query_log)
