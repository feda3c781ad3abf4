import pytest
from services import Service
from three_clocks import ThreeClocks


@pytest.fixture
def board(tmp_path):
    return ThreeClocks(tmp_path)


@pytest.fixture
def service(tmp_path, board):
    with Service(tmp_path, board.profile_path, "--max-slowdown", "30%", "--no-compare") as running:
        yield running
