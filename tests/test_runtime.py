"""Compiled kernels: their cache, and installs that cannot hold one."""

import os
import subprocess
import sys

HEAD = "from graphcvx.runtime import kernel\n"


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
