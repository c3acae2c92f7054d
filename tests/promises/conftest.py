import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


@dataclass(frozen=True)
class Installation:
    bin: Path
    environment: dict

    def run(self, program, folder):
        """What one of the programs prints, as JSON."""
        command = [self.bin / "python", PROGRAMS / f"{program}.py"]
        done = subprocess.run(command, cwd=folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout or "null")


@pytest.fixture(scope="session")
def release():
    return Path(os.environ["LABELCOST_RELEASE"])


@pytest.fixture(scope="session")
def then(release):
    """With no PYTHONPATH, by which the release's Python would find the working tree."""
    return Installation(release / "venv" / "bin", {k: v for k, v in os.environ.items() if k != "PYTHONPATH"})


@pytest.fixture(scope="session")
def now():
    return Installation(Path(sys.executable).parent, dict(os.environ))
