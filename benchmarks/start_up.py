"""Whole processes: the import, and the command line."""

import os
import subprocess
import sys
import tempfile

from .harness import Job


def run(*arguments, **environment):
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, capture_output=True, env={**os.environ, **environment})


class Import(Job):
    title, peer_name, in_subprocess = "`import graphcvx`", "`import scipy.sparse`", True

    def ours(self):
        run("-c", "import graphcvx")

    def peers(self):
        return [lambda: run("-c", "import scipy.sparse")]


class CommandLine(Job):
    in_subprocess = True

    def __init__(self, compiled):
        self.compiled = compiled
        self.title = "Command line, bundled data, edges and map"
        self.title += "" if compiled else ", first run"

    def ours(self):
        with tempfile.TemporaryDirectory() as folder:
            cache = {} if self.compiled else {"NUMBA_CACHE_DIR": folder}
            run("-m", "graphcvx", "run", "log_degree", "--plot", f"{folder}/map.png", **cache)


JOBS = [Import(), CommandLine(compiled=True), CommandLine(compiled=False)]
