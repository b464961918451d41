"""A small kit, moved away from where it was written, and rehearsed on the simulator."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from Bench.kernels import KERNELS
from Bench.kit.table import format_table
from Bench.write_kit import WORKLOADS, write_kit


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written") / "kit"
    kernels = [KERNELS["rmsnorm_residual"], KERNELS["transpose_add"]]
    write_kit(folder, "sm_90a", [WORKLOADS / "views" / "checked-gather.mlir"], kernels, ["tiny"])
    return folder


@pytest.fixture
def kit(written, tmp_path):
    return shutil.copytree(written, tmp_path / "a kit")


def run(kit, *flags, **env):
    output = kit.parent / "results.json"
    command = [sys.executable, kit / "run.py", f"--output={output}", *flags]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
    return done, json.loads(output.read_text()) if output.exists() else None


def checks(kit):
    return json.loads((kit / "manifest.json").read_text())["checks"]


def test_all_checks_pass(kit):
    done, results = run(kit, "--device=sim", "--only=correctness")
    assert done.returncode == 0, done.stdout + done.stderr
    assert any(check["is_invalid"] for check in checks(kit))
    assert results["correctness"] == {check["label"]: "passed" for check in checks(kit)}


def test_wrong_results_fail(kit):
    *_, bfloat, exact = checks(kit)
    for check, bits, change in ((bfloat, np.uint16, 0x80), (exact, np.uint32, 1)):
        path = kit / check["expected"][-1]["file"]
        array = np.load(path)
        array.view(bits)[0, 7] ^= change
        np.save(path, array)
    done, results = run(kit, "--device=sim", "--only=correctness")
    assert done.returncode == 1 and "2 failed" in done.stdout
    assert all("element 7 is" in results["correctness"][c["label"]] for c in (bfloat, exact))


def test_what_misses_the_deadline_does_not_pass(kit):
    done, results = run(kit, "--device=sim", "--seconds=0")
    assert done.returncode == 1
    assert set(results["correctness"].values()) == {"not run"}
    assert [record["error"] for record in results["timing"]] == ["out of time"] * 2


def test_the_simulator_is_known_under_the_name_of_the_driver(kit, tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(kit / "lib" / "libfuse_sim.so")
    done, results = run(kit, "--only=timing", LD_LIBRARY_PATH=str(tmp_path))
    assert results["is_simulator"] and "nothing is timed" in done.stdout


@pytest.mark.parametrize("flags", [["--device=sim"], []], ids=["by request", "as the driver"])
def test_rehearsal_calls_each_kernel_and_times_none(kit, tmp_path, flags):
    pytest.importorskip("torch")
    if not flags:
        (tmp_path / "libcuda.so.1").symlink_to(kit / "lib" / "libfuse_sim.so")
    done, results = run(kit, *flags, "--only=timing", LD_LIBRARY_PATH=str(tmp_path))
    assert done.returncode == 0, done.stdout + done.stderr
    assert [record["microseconds"] for record in results["timing"]] == [None] * 4


def test_table_judges_each_goal():
    times = {
        "streams": {"fuse": 100.0, "copy": 97.0, "Triton": 99.0},
        "attends": {"fuse": 50.0, "copy": 5.0, "flash": 60.0, "cuDNN": 45.0},
    }
    records = [
        {"kernel": kernel, "size": "odd", "contender": contender, "microseconds": time}
        for kernel, row in times.items()
        for contender, time in row.items()
    ]
    records.append({"kernel": "attends", "size": "odd", "contender": "Triton", "error": "no"})
    assert [" ".join(line.split()) for line in format_table(records).splitlines()[1:]] == [
        "streams odd 100.0 99.0 - 97.0 - 99% of Triton MISSED, 97% of copy",
        "attends odd 50.0 failed - 5.0 cuDNN 45.0 90% of cuDNN MISSED",
    ]
