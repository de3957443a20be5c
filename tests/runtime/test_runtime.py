"""The cache of compiled kernels, and caps on memory."""

import os
import subprocess
import sys

import pytest

from graphcvx.runtime import memory

HEAD = "from graphcvx.runtime.jit import kernel\n"


def answer(folder, **environment):
    command = [sys.executable, "-B", "-c", "from lib.outer import twice; print(twice())"]
    return subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True)


def write(folder, value):
    (folder := folder / "lib").mkdir(exist_ok=True)
    (folder / "inner.py").write_text(f"{HEAD}@kernel\ndef once(): return {value}")
    if not (folder / "outer.py").exists():
        caller = "from .inner import once\n@kernel\ndef twice(): return 2 * once()"
        (folder / "outer.py").write_text(HEAD + caller)


def test_a_kernel_is_compiled_again_when_one_in_another_file_changes(tmp_path):
    for value in (1, 21):
        write(tmp_path, value)
        assert int(answer(tmp_path)) == 2 * value


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    write(tmp_path, 4)
    blocked = tmp_path / "lib" / "__pycache__"
    blocked.touch()  # not even root can make a folder where a file is
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert int(answer(tmp_path, **places)) == 8


def test_a_damaged_cache_is_replaced_and_one_that_cannot_be_saved_is_left(tmp_path):
    write(tmp_path, 4)
    cache = tmp_path / "cache"
    answer(tmp_path, NUMBA_CACHE_DIR=str(cache))
    (index,), (code,) = cache.rglob("outer*.nbi"), cache.rglob("inner*.nbc")
    index.write_bytes(b"")
    code.unlink()
    code.mkdir()  # so that it can be neither read nor written
    assert int(answer(tmp_path, NUMBA_CACHE_DIR=str(cache))) == 8
    log = answer(tmp_path, NUMBA_CACHE_DIR=str(cache), NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in log and "saved" not in log


@pytest.mark.parametrize(
    ("own", "capped"),
    [
        ("0::/slurm/job_1/step_0", "slurm/job_1/memory.max"),
        ("5:cpu:/\n4:memory:/slurm/job_1", "memory/slurm/job_1/memory.limit_in_bytes"),
        ("4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
        ("0::/", "memory.max"),
    ],
)
def test_memory_is_capped_by_any_control_group_of_the_process(own, capped, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(own + "\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / capped).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / capped).write_text("600000000\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory._installed_memory.__wrapped__() == 600_000_000
