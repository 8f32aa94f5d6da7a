"""NumPy's and SciPy's own tests, from their packages, with every call forced.

By default this runs a part of them on the CPU. SHUNT_TEST_SUITES=all runs the rest too, and on each GPU.
"""

import importlib.util
import os
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

RUNS_ALL = os.environ.get("SHUNT_TEST_SUITES") == "all"
CORE = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
WHOLE = {
    "numpy": [CORE, "numpy.linalg", "numpy.fft", "numpy.random", "numpy.lib"],
    "scipy": [f"scipy.{each}" for each in ("fft", "linalg", "sparse", "ndimage", "spatial", "signal")],
}
PART = {
    "numpy": [
        *(f"{CORE}.tests.test_{each}" for each in ("umath", "ufunc", "numeric", "indexing", "einsum")),
        *("numpy.fft", "numpy.lib.tests.test_histograms", "numpy.random.tests.test_generator_mt19937"),
    ],
    "scipy": [
        "scipy.fft.tests.test_basic",
        "scipy.spatial.tests.test_distance",
        "scipy.ndimage.tests.test_filters",
    ],
}
LAST_BITS = "it expects the same last bits from the device and the host"
# The tests that pass only without shunt, each with its reason. On the CPU there are none.
EXCEPTIONS_ON_A_GPU = {
    r"Test(Eig|Lstsq|SVD_GESDD)::test_overwrite": "it expects its input to be destroyed",
    r"test_from_win_equals_dual_unitary": "it expects the last bits of transforms to cancel",
    r"TestSTFT::test_roundtrip_scaling": "it expects a transform to give exact zeros",
    r"TestFFT1D::test_i?r?fftn_out_and_s_interaction": LAST_BITS,
    r"TestFFT1D::test_fftn?_(out_argument|inplace_out)": LAST_BITS,
    r"test_ufunc_noncontiguous|test_sincos_overlaps|TestDot::test_dot_3args$": LAST_BITS,
    r"TestBatch::test_(pinv\[|matmat\[.*-pinv)": "it expects the same last bits in a stack and alone",
    r"Test(Log|Geom)space::test_(subclass|base_array)": LAST_BITS,
    r"TestReplaceLoopBySignature": "it swaps a ufunc's inner loop for one that computes something else",
}


def outcomes_of(shunt, start, packages, *options):
    """The messages of each test that ran. One that passed has none."""
    file = shunt.folder / "outcomes.xml"
    (shunt.folder / "pytest.ini").write_text("[pytest]\n")
    flags = [
        "-q",
        "--tb=line",
        "-p",
        "no:cacheprovider",
        "-m",
        "not slow and not xslow",
        f"--junitxml={file}",
    ]
    if RUNS_ALL and importlib.util.find_spec("xdist"):
        flags += ["-n", "logical"]
    words = [sys.executable, "-m", "pytest", *flags, *options, "--pyargs", *packages]
    shunt.execute("sh", "-c", '"$@" || [ $? = 1 ]', "sh", *start, *words, timeout=3600)
    cases = ElementTree.parse(file).iter("testcase")
    return {
        (case.get("classname"), case.get("name")): [
            each.get("message", "") for each in case if each.tag in ("failure", "error")
        ]
        for case in cases
        if case.find("skipped") is None
    }


@pytest.mark.parametrize(("library", "is_the_users"), [("numpy", False), ("scipy", False), ("numpy", True)])
def test_what_passes_without_shunt_passes_with_every_call_forced(shunt, library, is_the_users, device):
    if is_the_users:
        shunt.environment |= {"SHUNT_PACKAGES": library, "SHUNT_TEST_PROTECT_PAGES": "1"}
    shunt.needs("hypothesis", importlib.util.find_spec("hypothesis"))
    if device.startswith("opencl") or (device != "cpu" and not RUNS_ALL):
        pytest.skip(
            "compiling a kernel for each of its shapes would take hours" if RUNS_ALL else "not asked for"
        )
    packages = (WHOLE if RUNS_ALL else PART)[library]
    forced = outcomes_of(shunt, [shunt.program, "run", "--force", device, "--"], packages)
    assert len(forced) > 300
    excepted = EXCEPTIONS_ON_A_GPU if device != "cpu" else {}
    failed = {
        test: messages
        for test, messages in forced.items()
        if messages and not any(re.search(pattern, "::".join(test)) for pattern in excepted)
    }
    names = " or ".join({name.partition("[")[0] for _, name in failed})
    plain = outcomes_of(shunt, [], packages, "-k", names) if failed else {}
    new = [
        f"{'::'.join(test)}: {messages[0][:300]!r}"
        for test, messages in failed.items()
        if not plain.get(test)
    ]
    print(f"{len(forced)} tests ran", *new, sep="\n")
    assert not new
