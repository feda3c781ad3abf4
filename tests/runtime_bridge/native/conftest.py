from types import SimpleNamespace

import device_trees
import pytest
from fake_kgsl import FakeKgsl
from hardware_bench import Bench

from runtime_bridge.hardware.survey import probe


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.close()


@pytest.fixture
def phone(bench):
    phone = FakeKgsl(bench.folder / "phone")
    bench.preload("fake_kgsl")
    return phone


@pytest.fixture
def orin(bench):
    """Its folder's name needs every escape that a plan and a journal have."""
    root = device_trees.jetson_orin(bench.folder / 'or\tin \\n "é"\n')
    gpu, stock = root / device_trees.ORIN_GPU, device_trees.contents(root)
    profile = probe(root=root, clock="gpu").profile
    return SimpleNamespace(
        root=root,
        gpu=gpu,
        profile=profile,
        rows=profile.plan_rows(),
        limits=lambda: tuple(int((gpu / f"{end}_freq").read_text()) for end in ("min", "max")),
        is_stock=lambda: device_trees.contents(root) == stock,
    )
