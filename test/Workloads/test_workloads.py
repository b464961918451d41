"""Every program under this folder, against the CPU oracle. See test/support/workload.py."""

from pathlib import Path

import pytest

from support import check_workload

FOLDER = Path(__file__).parent


@pytest.mark.parametrize(
    "name", sorted(str(path.relative_to(FOLDER)) for path in FOLDER.rglob("*.mlir"))
)
def test_workload(name, chip, tmp_path):
    check_workload(FOLDER / name, tmp_path, chip)
