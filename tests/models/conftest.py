import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.models.fetch import fetch


@pytest.fixture
def convert(tmp_path):
    def run(model, *flags):
        command = [Path(sys.executable).with_name("trtfarm"), "convert", fetch(model), "-o", tmp_path, "--json"]
        done = subprocess.run(
            [*command, "--importer=builtin", *model.shape_flags, *flags],
            env={**os.environ, "TRTFARM_HOME": str(tmp_path / "home")},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        [job] = json.loads(done.stdout)["jobs"]
        assert (job["state"], job["engine"]["importer"]) == ("succeeded", "builtin")
        assert (tmp_path / f"{model.name}.plan").stat().st_size == job["engine"]["bytes"]
        return job

    return run
