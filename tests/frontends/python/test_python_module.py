"""The array as a Python object: views, other libraries' memory, waiting, and the runtime's functions."""

import copy
import ctypes
import functools
import gc
import importlib.util
import inspect
import operator
import pickle
import threading
import weakref

import numpy as np
import pytest
from built import assert_same, check, numbers, xp

STANDARD = list(xp.__array_namespace_info__().dtypes())


def test_a_write_shows_in_every_view_but_in_no_earlier_result():
    def program(n, x):
        row, turned, flat, doubled = x[1], x.T[::-1], n.reshape(x, (-1,)), x * 2
        x[0][2] = 50
        row += 1
        turned[0, 1:] = turned[1, :-1]
        x[:, 0] *= x[:, 1]
        flat[flat < 0] = 7
        x[0, 0], x[2, 1] = x[2, 1], x[0, 0]
        n.reshape(turned, (-1,))[...] = 0  # that one is a copy
        return x, row, turned, flat, doubled

    check(program, numbers("float64", 3, 4))


def test_a_reshape_is_a_view_wherever_numpys_is():
    def program(n, x, key, shape):
        n.reshape(x[key].T if shape[0] == 1 else x[key], shape)[0] = 77
        return x

    for key in np.s_[:, :, :2], np.s_[..., ::2], np.s_[::-1, ::-1, ::-1], np.s_[:, 1:], np.s_[1:2, ::2, 0]:
        for shape in (-1,), (2, -1), (-1, 2), (-1, 1, 2, 1), (1, -1), (1, 2, -1):
            check(functools.partial(program, key=key, shape=shape), numbers("int64", 2, 3, 4))


def test_one_element_is_a_value_unless_an_ellipsis_asks_for_a_view():
    def program(n, x):
        first, total = x[0, 0], n.sum(x)
        other, more = first, total
        other += 1
        more += 1
        x[1, 2, ...][...] = 99
        last = n.squeeze(x[2:, 3:])
        last += 5
        return x, first, total, other, more

    check(program, numbers("int64", 3, 4))


@pytest.mark.parametrize("read", [np.asarray, xp.Array.tolist, str, lambda x: x.copy_to(np.empty(x.shape))])
@pytest.mark.parametrize("key", [np.s_[1:], np.s_[::-2], np.s_[2, ...]])
def test_a_view_that_has_been_read_keeps_its_value_until_its_base_is_written(read, key):
    memory = np.arange(1.0, 5)
    expected = (memory * 2)[key]
    base = xp.asarray(memory, copy=False) * 2
    view = base[key]
    read(view)
    memory[:] = 0
    assert_same(view, expected)
    base[...] = 3
    assert_same(view, np.full_like(expected, 3))


def test_threads_lose_no_writes():
    total, marks = xp.zeros(4), xp.zeros(200)

    def work(first):
        for _ in range(1500):
            operator.iadd(total, 1)
        for at in range(first, 200, 4):
            marks[np.arange(200) == at] = xp.ones(1)

    threads = [threading.Thread(target=work, args=[first]) for first in range(4)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert (total.tolist(), marks.tolist()) == ([6000] * 4, [1] * 200)


def test_numpys_operators_record_but_those_in_place_write():
    a, x = np.zeros(3), xp.arange(3.0)
    operator.iadd(a, x)
    assert a.tolist() == [0, 1, 2]
    assert {type(each) for each in (a - x, np.float64(2) ** x, a < x, a @ x)} == {xp.Array}
    assert (np.sum(x, where=x > 1), type(np.sin(x))) == (2, np.ndarray)
    assert (xp.ones(1, dtype=xp.float32) * np.float64(2.1)).tolist() == [2.1]
    with pytest.raises(TypeError, match="NotImplemented"):
        np.add(a, a, out=x)


def test_foreign_values_are_not_misread():
    assert int(xp.sum(xp.asarray(np.array([2, 0, 255], np.uint8).view(bool)))) == 2
    assert xp.histogram(xp.arange(6), np.int64(3)).counts.tolist() == [2, 2, 2]
    assert xp.diff(xp.asarray([[3, 5]]), prepend=0).tolist() == [[3, 2]]
    assert (xp.ones(1) * 2**70).tolist() == [2**70]
    with pytest.raises(TypeError, match="datetime64"):
        xp.asarray(np.datetime64(1, "s"))
    with pytest.raises(OverflowError, match="uint64"):
        xp.equal(xp.asarray([2**64 - 1], dtype=xp.uint64), 2**64)
    with pytest.raises(OverflowError, match="int64"):
        xp.full(1, -(2**63) - 1, dtype=xp.int64)


def test_an_operator_in_place_keeps_the_type_and_the_shape():
    x = xp.ones(3, dtype=xp.float32)
    x += xp.ones(3)
    assert (x.dtype, x.tolist()) == (xp.float32, [2, 2, 2])
    with pytest.raises(ValueError, match=r"\(3,\) to \(2, 3\)"):
        x += xp.ones((2, 3))
    with pytest.raises(TypeError, match="needs float32, but got complex64"):
        x *= 1j
    assert x.tolist() == [2, 2, 2]


def test_a_long_chain_of_views_is_one_view():
    x = xp.arange(200_001)
    for _ in range(200_000):
        x = x[1:]
    assert x.tolist() == [200_000]


def test_lists_numbers_and_numpys_arrays_are_operands():
    x = xp.asarray([[1, 2], [3, 4]])
    assert isinstance(np.ones(2) + x, xp.Array)
    assert (np.float32(2) * x + [0, 1]).tolist() == [[2, 5], [6, 9]]
    assert xp.asarray([x[0], [0.5, True]]).tolist() == [[1, 2], [0.5, 1]]
    assert (len(x), int(x[1, 0]), f"{x[0, 1]:03d}", [0, 10, 20][x[0, 1]]) == (2, 3, "002", 20)
    assert repr(x) == "Array([[1 2]\n       [3 4]], dtype=int64)"
    for bad, kind in (
        ([[1], [2, 3]], ValueError),
        ("12", TypeError),
        ([None], TypeError),
        ([2**70], OverflowError),
        (np.array(["a"]), TypeError),
    ):
        with pytest.raises(kind):
            xp.asarray(bad)
    with pytest.raises(TypeError):
        x + "1"
    with pytest.raises(ValueError, match=r"\(2, 2\) is not one number"):
        bool(x)


@pytest.mark.parametrize("dtype", [*STANDARD, "float16"])
def test_each_type_goes_to_numpy_and_back_by_every_way(dtype):
    x = numbers(dtype, 4, 6)[::-1, 1::2].T
    for ours in (
        xp.asarray(x),
        xp.asarray(x, copy=False),
        xp.from_dlpack(x),
        xp.asarray(x.tolist(), dtype=getattr(xp, dtype)),
        xp.asarray(x.astype(x.dtype.newbyteorder(">"))),
    ):
        for theirs in (
            np.asarray(ours),
            np.from_dlpack(ours, copy=False),
            pickle.loads(pickle.dumps(ours)),
            copy.deepcopy(ours),
        ):
            assert_same(theirs, x)
        assert ours.tolist() == x.tolist()


@pytest.mark.parametrize("size", [10, 300_000])
def test_by_default_no_memory_is_shared(size):
    theirs = np.ones(size)
    ours = xp.asarray(theirs)[::-1] * xp.from_dlpack(theirs[::-1])
    theirs[:] = 5
    np.asarray(ours)[:] = 7
    assert_same(ours, np.ones(size))
    alive = weakref.ref(theirs)
    del theirs
    xp.eval(ours)
    assert alive() is None


def test_shared_memory_is_read_only_and_outlasts_a_write():
    x = xp.asarray(np.zeros(1 << 20))
    shared = np.asarray(x, copy=False)
    assert np.shares_memory(shared, np.asarray(x, copy=False))
    assert not shared.flags.writeable
    x[3] = 1
    xp.eval(x)
    del x
    assert not shared.any()


@pytest.mark.parametrize("borrow", [xp.asarray, xp.from_dlpack])
def test_borrowed_memory_is_kept_alive_until_it_is_not_needed(borrow):
    theirs = np.arange(1e5)
    alive = weakref.ref(theirs)
    ours = borrow(theirs[::-2], copy=False) + 1
    del theirs
    gc.collect()
    assert alive() is not None
    assert float(xp.sum(ours)) == 50_000 * 50_001
    del ours
    assert alive() is None


@pytest.mark.parametrize("key", [np.s_[:], np.s_[::-1, ::-1], np.s_[1:, 2:-3], np.s_[::2, ::-3]])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_result_goes_into_strided_memory_and_leaves_its_gaps(key, order):
    found = np.asarray(numbers("complex64", 400, 410), order=order)
    expected = found.copy()
    expected[key] *= 2
    borrowed = xp.asarray(found[key], copy=False)
    (borrowed * 2).copy_to(found[key])
    assert_same(found, expected)
    assert_same(borrowed, expected[key] / 2)


def test_a_result_goes_only_into_memory_that_suits_it():
    with pytest.raises(ValueError, match=r"float64 \(3,\), but the memory is float32 \(3,\)"):
        xp.ones(3).copy_to(np.ones(3, np.float32))
    with pytest.raises(ValueError, match="one place"):
        xp.ones(3).copy_to(np.lib.stride_tricks.as_strided(np.ones(3), strides=[0]))


@pytest.mark.parametrize(
    ("offset", "kind", "value", "message"),
    [
        (0, ctypes.c_uint32, 2, "DLPack 2"),
        (40, ctypes.c_int32, 99, "device of type 99"),
        (48, ctypes.c_int32, -1, "-1 axes"),
        (52, ctypes.c_uint8, 17, "type code 17"),
        (54, ctypes.c_uint16, 4, "4 lanes"),
    ],
)
def test_a_tensor_of_an_unknown_kind_is_refused(offset, kind, value, message):
    class Producer:
        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, **options):
            capsule = np.ones(3).__dlpack__(**options)
            pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
                ("PyCapsule_GetPointer", ctypes.pythonapi)
            )
            kind.from_address(pointer(capsule, b"dltensor_versioned") + offset).value = value
            return capsule

    with pytest.raises(BufferError, match=message):
        xp.from_dlpack(Producer())


def bytes_moved(device):
    rows = [row for row in xp.report()["devices"] if row["id"] == device]
    return [sum(row[way] for row in rows) for way in ("bytes_in", "bytes_out")]


def test_an_array_goes_out_and_comes_back_on_its_device(device):
    if device.startswith("opencl"):
        with pytest.raises(ValueError, match=f"is '{device}', but must be one of 'cpu'"):
            xp.to_dlpack(xp.ones(1), device=device)
        return
    with xp.placement(device):
        x = xp.reshape(xp.sqrt(xp.arange(6000.0) ** 2), (2, -1))
        xp.eval(x)
        uploaded, downloaded = bytes_moved(device)
        offer = xp.to_dlpack(x, device=device)
        x[0] = 7
        offer.__dlpack__()
        assert bytes_moved(device) == [uploaded, downloaded]
        back = xp.from_dlpack(offer)
        assert_same(back + 1, np.arange(1.0, 6001).reshape(2, -1))
        assert bytes_moved(device)[0] == uploaded
    for on_host in (numbers("complex64", 5, 3), np.ones((0, 2)), np.array(True)):
        assert_same(xp.from_dlpack(xp.to_dlpack(xp.asarray(on_host).T, device=device)), on_host.T)
    if device != "cpu":
        with pytest.raises(BufferError, match="only the host's memory"):
            xp.from_dlpack(offer, copy=False)
    with pytest.raises(BufferError, match=r"calls \(2, 99\)"):
        x.__dlpack__(dl_device=(2, 99))


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_arrays_pass_to_and_from_another_library_on_the_card(shunt, cuda_is_present, library):
    if not cuda_is_present:
        pytest.skip("it needs a CUDA card")
    shunt.needs(library, importlib.util.find_spec(library))
    other = importlib.import_module(library)
    with xp.placement("cuda:0"):
        theirs = other.from_dlpack(xp.to_dlpack(xp.reshape(xp.arange(2.0**24), (4096, -1)), device="cuda:0"))
        assert theirs.__dlpack_device__() == (2, 0)
        for _ in range(200):  # which is still running when shunt asks
            theirs += 1
        ours = xp.from_dlpack(theirs.T[1::2])
        theirs *= 0
        assert_same(ours - 200, np.arange(2.0**24).reshape(4096, -1).T[1::2])


def test_each_public_function_has_a_docstring_and_types():
    for module in (xp, xp.linalg, xp.fft):
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__.startswith("shunt.") and not name.startswith("_"):
                assert function.__doc__, name
                assert "return" in function.__annotations__, name


def test_settings_devices_and_the_report():
    xp.configure(precision="tf32")
    assert xp.settings()["precision"] == "tf32"
    xp.configure(precision="")
    with pytest.raises(ValueError, match="lots"):
        xp.configure(memory_limit="lots")
    with pytest.raises(TypeError, match="no setting named colour"):
        xp.configure(colour="red")
    with pytest.raises(ValueError, match="abacus"), xp.placement("abacus"):
        pass
    with pytest.raises(OSError, match="absent"):
        xp.load("absent.npy")
    assert xp.devices()[0].id == "cpu"
    values, indices = xp.topk(xp.asarray([1, 9, 4]), 2)
    assert (values.tolist(), indices.tolist()) == ([9, 4], [1, 2])
    assert "topk" in str(xp.report())
    assert xp.decode_attention(
        xp.ones((1, 2), dtype=xp.float32), -xp.inf, window=xp.full((3, 2), 5, dtype=xp.float32)
    ).tolist() == [[5, 5]]
