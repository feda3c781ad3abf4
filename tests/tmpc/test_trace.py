import shutil
import struct
import subprocess

import pytest

from tmpc import InputError
from tmpc.trace import (
    KernelRun,
    LevelApplied,
    LevelRequested,
    RequestEnd,
    RequestStart,
    Temperature,
    TokenEnd,
    TraceReader,
    TraceWriter,
)

RECORDS = [
    RequestStart(0.0),
    LevelRequested(0.1, 1),
    LevelApplied(0.2, 0),
    KernelRun(2**64 - 1, 'gemm "é"\n', 0.25, 0.5, 0, 1e9),
    KernelRun(7, "", 0.5, 0.75),
    KernelRun(2**64 - 1, 'gemm "é"\n', 0.8, 0.9, 1, 0.0),
    Temperature(1.0, 41.5),
    TokenEnd(1.1),
    RequestEnd(1.2),
]

# Written from docs/formats.md, and not from the Python writer.
C_WRITER = r"""
#include <math.h>
#include <stdint.h>
#include <stdio.h>

static void put(FILE *file, uint32_t kind, const void *payload, uint32_t size) {
    uint32_t prefix[2] = {kind, size};
    fwrite(prefix, sizeof prefix, 1, file);
    fwrite(payload, size, 1, file);
}

int main(int argc, char **argv) {
    FILE *file = fopen(argv[argc - 1], "wb");
    uint64_t version = 1;
    struct { uint64_t levels; double hz[2]; char source[8]; } header = {2, {3e8, 6e8}, "from C"};
    struct { uint64_t id; char name[8]; } name = {9, "gemv"};
    struct { uint64_t id; double start, end; int64_t level; double count; } run = {9, 1, 2, 1, NAN};
    double token = 3;
    fwrite("TMPCTRAC", 8, 1, file);
    fwrite(&version, 8, 1, file);
    put(file, 1, &header, 24 + 6);
    put(file, 2, &name, 8 + 4);
    put(file, 3, &run, sizeof run);
    put(file, 4, &token, sizeof token);
    return fclose(file);
}
"""


def read(path):
    with TraceReader(path) as trace:
        return list(trace), trace.truncated


@pytest.fixture
def written(tmp_path):
    """A trace, and its size after the header and after each record."""
    path, sizes = tmp_path / "run.trace", []
    with TraceWriter(path, frequencies_hz=[3e8, 6e8], source="test") as writer:
        for record in RECORDS:
            writer.flush()
            sizes.append(path.stat().st_size)
            writer.write(record)
    return path, [*sizes, path.stat().st_size]


def test_round_trip(written):
    with TraceReader(written[0]) as trace:
        assert (trace.frequencies_hz, trace.source) == ((3e8, 6e8), "test")
        assert (list(trace), trace.truncated) == (RECORDS, False)


def test_a_file_cut_at_any_byte_keeps_its_whole_records(written):
    path, sizes = written
    data = path.read_bytes()
    for cut in range(len(data)):
        path.write_bytes(data[:cut])
        if cut < sizes[0]:
            with pytest.raises(InputError, match=r"run\.trace"):
                read(path)
        else:
            assert read(path)[0] == RECORDS[: sum(size <= cut for size in sizes[1:])]
    assert read(path)[1]


def test_later_additions_and_a_tail_of_zeros_are_passed_over(written):
    path, _ = written
    new_kind = struct.pack("<II3s", 999, 3, b"new")
    longer_token = struct.pack("<IIdd", 4, 16, 2.0, 5.0)
    path.write_bytes(path.read_bytes() + new_kind + longer_token + bytes(100))
    assert read(path) == ([*RECORDS, TokenEnd(2.0)], True)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b'{"traceEvents": []}', "not a tmpc trace"),
        (lambda data: data[:8] + b"\2" + data[9:], "trace version 2; this tmpc reads 1"),
        (lambda data: data + struct.pack("<II", 3, 2**31), "claims 2147483648 bytes"),
        (lambda data: data + struct.pack("<IId", 3, 8, 1.0), "kind 3 is too short"),
        (lambda data: data + struct.pack("<IIdq", 8, 16, 1.0, 2), "level 2 is not on"),
    ],
)
def test_damage_is_named(written, damage, message):
    path, _ = written
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read(path)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_trace_written_from_c(tmp_path):
    (tmp_path / "write.c").write_text(C_WRITER)
    subprocess.run(["cc", "-std=c99", "write.c", "-o", "write"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "write", tmp_path / "c.trace"], check=True)
    assert read(tmp_path / "c.trace") == ([KernelRun(9, "gemv", 1, 2, 1), TokenEnd(3)], False)
