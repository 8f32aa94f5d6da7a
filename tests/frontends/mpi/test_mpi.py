"""Real jobs on this machine."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


@pytest.mark.parametrize("transport", ["shared memory", "tcp"])
@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_collectives_products_and_failures(shunt, mpirun, device, ranks, transport, tmp_path_factory):
    # PoCL can crash while another process writes to its cache.
    caches = tmp_path_factory.getbasetemp() / "pocl"
    with_own_cache = ["sh", "-c", 'POCL_CACHE_DIR="$0/$OMPI_COMM_WORLD_RANK" exec "$@"', caches]
    command = [shunt.tree / "tests/mpi_ranks", "--gtest_brief=1", "--gtest_filter=-Huge.*:Mocks.*"]
    done = mpirun(ranks, *with_own_cache, *command, transport=transport, RANKS_DEVICE=device)
    assert len(re.findall(r"PASSED  \] \d\d tests", done.stdout)) == ranks


def test_sharded_arrays_go_piece_by_piece(shunt, mpirun):
    done = mpirun(2, shunt.tree / "tests/mpi_ranks", "--gtest_filter=Mocks.*")
    assert done.stdout.count("PASSED  ] 1 test") == 2


def test_an_array_of_more_than_two_gibibytes(shunt, mpirun, cuda_is_present):
    command = [shunt.tree / "tests/mpi_ranks", "--gtest_filter=Huge.*"]
    done = mpirun(2, *command, RANKS_DEVICE="cuda" if cuda_is_present else "cpu")
    assert done.stdout.count("PASSED  ] 1 test") == 2


@pytest.mark.parametrize(
    ("ending", "status", "text"),
    [
        ("never_closed", 0, ""),
        ("program_ends_mpi", 0, "barrier: MPI_Finalize has been called"),
        ("forks", 0, "barrier: a forked child cannot use MPI\nthe parents go on"),
        ("one_fails", 3, ""),
        ("one_stays_silent", 1, "has waited 100 ms for rank 1"),
        ("one_never_joins", 0, "Group: not every rank of the communicator has made one after 3"),
    ],
)
def test_a_job_ends(shunt, mpirun, ending, status, text):
    timeout = 3 if ending == "one_never_joins" else 600
    assert (
        text
        in mpirun(2, shunt.tree / "tests/mpi_endings", ending, status=status, SHUNT_TIMEOUT=timeout).stdout
    )


def test_a_decode_step_matches_one_process(shunt, mpirun, device):
    for ranks in (1, 3, 4) if device == "cpu" else (2,):
        done = mpirun(ranks, shunt.tree / "examples/tensor_parallel", 192, SHUNT_FORCE=device)
        assert "one process finds the same" in done.stdout


def test_ranks_share_out_the_devices(shunt, mpirun):
    shunt.use_mock()
    mpirun(
        2,
        "sh",
        "-c",
        '"$0" devices --json > $OMPI_COMM_WORLD_RANK',
        shunt.program,
        MOCK_DEVICES="all,all,all",
    )
    listings = [json.loads((shunt.folder / rank).read_text())["devices"][1:] for rank in "01"]
    used = [[each["id"] for each in listing if each["used"]] for listing in listings]
    assert used == [["mock:0", "mock:1"], ["mock:2"]]


@pytest.mark.parametrize("ranks", [1, 2])
def test_ranks_share_out_the_cores(shunt, mpirun, ranks):
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < ranks:
        pytest.skip("there is one core")
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        shunt.environment.pop(name, None)
    script = "import os; os.write(1, b'%a\\n' % list(os.sched_getaffinity(0)))"
    lines = mpirun(ranks, shunt.program, "run", "--", sys.executable, "-c", script).stdout.splitlines()
    shares = [json.loads(line) for line in lines]
    assert sorted(core for share in shares for core in share) == cores
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_a_binding_that_is_asked_for_stays(shunt, mpirun):
    script = "import os; os.write(1, b'%d\\n' % len(os.sched_getaffinity(0)))"
    done = mpirun(2, "--bind-to", "none", shunt.program, "run", "--", sys.executable, "-c", script)
    assert done.stdout.split() == [str(len(os.sched_getaffinity(0)))] * 2


def test_hpl_passes_its_residual_check_with_its_products_offloaded(shunt, mpirun, cuda_is_present):
    shunt.needs("hpcc", shutil.which("hpcc") and HPCC_INPUT.exists())
    device = "cuda:0" if cuda_is_present else "mock:0"
    if not cuda_is_present:
        shunt.use_mock()
    text = re.sub(r"(?m)^\d+(\s+Ns)", r"400\1", HPCC_INPUT.read_text())
    (shunt.folder / "hpccinf.txt").write_text(re.sub(r"(?m)^\d+(\s+Ps)", r"1\1", text))
    mpirun(2, shunt.program, "run", "--force", device, "--report=report.json", "--", "hpcc")
    output = (shunt.folder / "hpccoutf.txt").read_text()
    assert re.search(r"\|\|Ax-b\|\|.*PASSED", output)
    assert "\nSuccess=1\n" in output
    for name in ("report.json", "report.1.json"):
        report = json.loads((shunt.folder / name).read_text())
        assert {row["device"] for row in report["operations"] if row["name"] == "gemm"} >= {device}
        assert report["failovers"] == []
