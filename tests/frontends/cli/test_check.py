"""`shunt check` passes sound devices, and names what is wrong with each flawed one."""

import json
import shutil

import pytest
from conftest import TREE

FLAWED = TREE / "tests/flawed/libshunt_flawed.so"

LEVEL3 = {
    "gemm",
    "symm",
    "hemm",
    "syrk",
    "herk",
    "syr2k",
    "her2k",
    "trmm",
    "trsm",
    "gemm_batched",
    "gemm_widening",
}
LAPACK = {
    "getrf",
    "getrs",
    "gesv",
    "getri",
    "potrf",
    "potrs",
    "posv",
    "potri",
    "trtri",
    "syevd",
    "sygvd",
    "sytrf",
    "sytrs",
    "geev",
    "ormqr",
    "geqrf",
    "orgqr",
    "gesdd",
    "gelsd",
}
ARRAYS = {"fused", "topk", "cumulative_sum", "scatter_add", "decode_attention", "fft", "csr_product"}
RULES = {"copies", "queues", "errors", "leaks"}
HARD_MATRICES = ("low rank", "clustered", "graded down", "graded up", "block diagonal", "tiny", "huge")
FLAWEDS_OWN = {"solve_batched", "cholesky_batched", "offset"}


def cases_of(done):
    (device,) = json.loads(done.stdout)["devices"]
    assert device["passed"] == (done.returncode == 0)
    return device["cases"]


def having(cases, *outcomes):
    return [case for case in cases if case["outcome"] in outcomes]


def operations_in(cases):
    return {case["operation"] for case in cases}


def check_flawed(shunt, *words, fault="", kind="fixed", **options):
    choices = f"flawed.kind={kind};flawed.fault={fault}"
    return shunt("check", "--plugin", FLAWED, *words, SHUNT_PLUGIN_OPTIONS=choices, **options)


def test_the_cpu_passes_every_case(shunt):
    cases = cases_of(shunt("check", "--device", "cpu", "--json"))
    assert having(cases, "passed") == cases
    assert operations_in(cases) == LEVEL3 | LAPACK | ARRAYS | RULES
    types = {case["dtype"] for case in cases if case["operation"] == "fused"}
    assert {"bool", "int8", "uint8", "int16", "float16", "bfloat16"} < types
    assert all(case["error"] <= case["tolerance"] for case in cases if "error" in case)


def test_each_device_passes_a_quick_check(shunt, device):
    # CLBlast takes minutes to compile the other routines for PoCL.
    wanted = RULES | {"fused", "gemm"}
    words = ["--operation", ",".join(wanted)] if device.startswith("opencl") else []
    cases = cases_of(shunt("check", "--quick", "--json", "--device", device, *words))
    assert operations_in(having(cases, "passed")) >= wanted


def test_a_device_with_one_operation_and_tight_limits_is_really_tested(shunt):
    cases = cases_of(check_flawed(shunt, "--json"))
    assert having(cases, "passed") == cases
    assert operations_in(cases) == RULES | {"gemm"}
    assert {case["dtype"] for case in cases} == {None, "float32"}
    assert any(case["name"].startswith("TT 24x") or case["name"].startswith("TT 16x") for case in cases)
    assert any(case.get("seconds") and case.get("cpu_seconds") for case in cases)


def test_operations_that_no_backend_of_ours_has_are_checked_too(shunt):
    cases = cases_of(check_flawed(shunt, "--json", "--operation", ",".join(FLAWEDS_OWN), kind="all"))
    assert operations_in(having(cases, "passed")) == FLAWEDS_OWN
    assert {case["name"][:9] for case in cases if case["operation"] == "offset"} == {"variant 0", "variant 1"}


def test_every_case_of_every_operation_notices_one_wrong_element(shunt):
    cases = cases_of(check_flawed(shunt, "--json", fault="wrong_result", kind="all", status=1))
    computed = [case for case in cases if case["dtype"]]
    assert operations_in(computed) == LEVEL3 | LAPACK | ARRAYS | FLAWEDS_OWN
    noticed = [case for case in computed if case.get("detail", "").startswith("wrong result")]
    # In a result of a hard matrix, the one element may be negligible beside the others.
    hard = [case for case in computed if any(name in case["name"] for name in HARD_MATRICES)]
    assert [case for case in computed if case not in noticed and case not in hard] == []
    assert operations_in(case for case in hard if case in noticed) == operations_in(hard) >= LAPACK


def test_every_long_reduction_notices_that_its_end_is_missing(shunt):
    words = ["--json", "--operation", "fused", "--case", " of "]
    cases = cases_of(check_flawed(shunt, *words, fault="stops_early", kind="all", status=1))
    long = [case for case in cases if any(size in case["name"] for size in ("x20002", "x9001", "301x233"))]
    assert {case["name"].split()[0] for case in long} == {"sum", "product", "max", "min", "argmax", "argmin"}
    assert having(cases, "failed") == long


@pytest.mark.parametrize(
    ("fault", "operation", "detail"),
    [
        ("slightly_wrong", "gemm", "wrong result: output[0][0] is"),
        ("write_past_the_end", "gemm", "1 past the end of output 0"),
        ("write_between_columns", "gemm", "which it must leave as it is, in output 0"),
        ("write_to_an_input", "gemm", "which it must leave as it is, in input 0"),
        ("keeps_scalars", "gemm", "wrong result"),
        ("ignores_pitch", "copies", "of the buffer is wrong after an upload of 13 rows"),
        ("cannot_register", "copies", "the pages are not its own"),
        ("early_event", "queues", "an event fired early"),
        ("ignores_waits", "queues", "did not wait for the event of another"),
        ("leak", "leaks", "bytes of the heap in each of"),
        ("leak_events", "leaks", "bytes of the heap in each of"),
        ("fatal_refusal", "errors", "which a refusal must not: no room"),
        ("launches_anything", "errors", "with SHUNT_BAD_KERNEL"),
    ],
)
def test_a_fault_is_caught_and_named(shunt, fault, operation, detail):
    cases = cases_of(check_flawed(shunt, "--quick", "--json", fault=fault, status=1))
    assert any(
        case["operation"] == operation and detail in case["detail"] for case in having(cases, "failed")
    )


@pytest.mark.parametrize(
    ("fault", "name", "detail"),
    [
        ("leak_device_memory", "device memory", "it leaks device memory"),
        ("claims_anything", "unknown kernel", "claims an operation that does not exist"),
        ("ignores_index", "bad device index", "`describe` accepts the index 2"),
    ],
)
def test_a_fault_is_caught_by_the_case_that_is_meant_for_it(shunt, fault, name, detail):
    done = check_flawed(shunt, "--device", "flawed:0", "--case", name, "--json", fault=fault, status=1)
    (case,) = cases_of(done)
    assert detail in case["detail"]


@pytest.mark.parametrize(
    ("fault", "load", "line"),
    [
        ("crash", "", "crashed: gemm float32, NN 37x29x43 strided: its process crashed with signal 11"),
        ("exit", "", "crashed: gemm float32, NN 37x29x43 strided: it ended its process with status 0"),
        ("hang", "", "hung: gemm float32, NN 37x29x43 strided: no answer in"),
        ("silent_event", "", "hung: gemm float32, NN "),
        ("crash_in_start", "", "crashed: plugin, starting"),
        ("hang_in_start", "", "hung: plugin, starting"),
        ("crash_in_close", "", "crashed: device, closing"),
        ("", "crash", "crashed: plugin, loading"),
        ("", "hang", "hung: plugin, loading"),
    ],
)
def test_a_crash_or_a_hang_is_reported_with_its_case(shunt, fault, load, line):
    timeout = 0.5 if line.startswith("hung") else 60
    words = ["--quick", "--operation", "gemm"]
    done = check_flawed(shunt, *words, fault=fault, status=1, FLAWED_LOAD=load, SHUNT_TIMEOUT=timeout)
    assert f"  {line}" in done.stdout
    assert "flawed" in done.stdout.splitlines()[-1]
    assert "FAILED" in done.stdout.splitlines()[-1]


def test_a_plugin_that_crashes_costs_only_its_own_check(shunt):
    words = ["check", "--quick", "--json", "--operation", "copies"]
    variables = {"SHUNT_PLUGIN_PATH": FLAWED.parent, "FLAWED_LOAD": "crash"}
    devices = json.loads(shunt(*words, status=1, **variables).stdout)["devices"]
    assert [(each["id"], each["passed"]) for each in devices[:2]] == [("cpu", True), ("flawed", False)]
    shunt(*words, "--device", "cpu", **variables)


def test_a_plugin_with_no_driver_fails_only_if_it_was_asked_for(shunt):
    shunt.use_mock()
    shunt.environment |= {"MOCK_NO_DRIVER": "1", "SHUNT_DEVICES": "cpu,mock"}
    words = ["check", "--operation", "copies"]
    assert "mock: not checked, the mock has no driver\n" in shunt(*words).stdout
    assert "the mock has no driver" in shunt(*words, "--device", "mock", status=1).stdout
    assert "no device to check" in shunt(*words, status=1, SHUNT_DEVICES="mock").stdout


def test_a_file_that_is_no_plugin_or_refuses_an_option_fails_with_the_reason(shunt):
    shutil.copy(TREE / "tests/broken/libshunt_not_a_plugin.so", shunt.folder / "mine.so")
    assert "has no shunt_plugin_entry" in shunt("check", "--plugin", "mine.so", status=1).stdout
    done = shunt("check", "--plugin", FLAWED, status=1, SHUNT_PLUGIN_OPTIONS="flawed.colour=red")
    assert 'flawed.colour="red": it takes fault and kind' in done.stdout


def test_a_check_that_proves_nothing_fails(shunt):
    assert "it runs no operation" in check_flawed(shunt, "--quick", kind="idle", status=1).stdout
    assert "no case that the filters match" in check_flawed(shunt, "--type", "float64", status=1).stdout
    done = check_flawed(shunt, "--quick", "--operation", "getrf", fault="declines", kind="all", status=1)
    assert "skipped: getrf float32, 37x29x5 strided: it declined, with info = 1" in done.stdout


def test_declining_a_matrix_is_no_fault(shunt):
    words = ["--quick", "--json", "--operation", "getrf,offset"]
    cases = cases_of(check_flawed(shunt, *words, fault="declines", kind="all"))
    assert {(case["operation"], case["outcome"]) for case in cases} == {
        ("getrf", "skipped"),
        ("offset", "passed"),
    }


def test_the_user_chooses_operations_types_and_sizes(shunt):
    words = ["--operation", "gemm,topk", "--type", "float64", "--size", "50x40x3"]
    cases = cases_of(shunt("check", "--device", "cpu", "--json", *words))
    assert {(case["operation"], case["dtype"]) for case in cases} == {
        ("gemm", "float64"),
        ("topk", "float64"),
    }
    assert all("50x40x3" in case["name"] and case["seconds"] > 0 for case in cases)


def test_the_users_tolerance_replaces_the_stated_one(shunt):
    check_flawed(shunt, "--quick", "--tolerance", "0.01", fault="slightly_wrong")
    done = check_flawed(shunt, "--quick", "--tolerance", "1e-12", status=1)
    assert "where 1e-12 is allowed" in done.stdout


def test_what_a_plugin_says_stays_text(shunt):
    text = check_flawed(shunt, "--quick", fault="fails", status=1).stdout
    assert text.replace("\n", "").isprintable()
    assert text.isascii()
    cases = cases_of(check_flawed(shunt, "--json", fault="fails", status=1))
    assert having(cases, "failed")[0]["detail"] == 'a call failed: ?[2J"red" ??'
    assert "it failed 3 times" in cases[-1]["detail"]
    done = check_flawed(shunt, "--quick", "--json", fault="chatter")
    assert having(cases_of(done), "passed")
    assert "not JSON" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--device", "tpu"], 'unknown device "tpu". The kinds of device are cpu'),
        (["--device", "cpu:1"], "there is no cpu:1"),
        (["--device", "cuda:x"], '--device="cuda:x": expected'),
        (["--device", ""], "--device needs a device"),
        (["--plugin", "absent.so"], '--plugin "absent.so": there is no such file'),
        (["--device", "cpu", "--operation", "gem"], 'there is no "gem". Choose from copies'),
        (["--type", "float"], 'there is no "float". Choose from float32'),
        (["--size", "0"], '--size "0": expected N, MxN or MxNxK'),
        (["--size", "3x"], '--size "3x": expected'),
        (["--size", "100000"], "at most 8192 x 8192"),
        (["--tolerance", "nan"], '--tolerance "nan": expected a relative error'),
    ],
)
def test_a_bad_value_is_wrong_usage(shunt, words, message):
    assert message in shunt("check", *words, status=2).stderr


def test_a_bad_setting_is_wrong_usage(shunt):
    assert 'SHUNT_TIMEOUT="soon"' in shunt("check", status=2, SHUNT_TIMEOUT="soon").stderr
