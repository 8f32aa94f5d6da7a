"""Files that NumPy writes, loaded, printed and saved again by shunt."""

import itertools

import numpy as np


def pass_through(shunt, arrays, versions=(None,)):
    """For each array, what shunt prints and what it saves."""
    files = [shunt.folder / f"número {index}.npy" for index in range(len(arrays))]
    for path, array, version in zip(files, arrays, itertools.cycle(versions)):
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, version)
    tool = shunt.tree / "tests/npy_tool"
    printed = shunt.execute(tool, *files, SHUNT_DEVICES="cpu").stdout
    return zip(printed.split("\n----\n")[:-1], (np.load(f"{path}.again") for path in files), strict=True)


def test_every_type_order_and_version_comes_back(shunt):
    values = np.random.default_rng(0).integers(-300, 300, (3, 4, 5))
    arrays = [
        np.asarray((abs(part) if code[0] == "u" else part).astype(ending + code), order=order)
        for code in ["b1", "i1", "u1", "i2", "i4", "i8", "f2", "f4", "f8", "u2", "u4", "u8", "c8", "c16"]
        for ending in "<>"
        for order in "CF"
        for part in (values, values[0, 0, 0], values[:, :0], values[0].T)
    ]
    for array, (_, again) in zip(arrays, pass_through(shunt, arrays, [(1, 0), (2, 0), (3, 0)]), strict=True):
        np.testing.assert_array_equal(again, array.astype(array.dtype.str[1:]), strict=True)


def test_the_first_of_several_arrays_in_a_file_is_read(shunt):
    path = shunt.folder / "two.npy"
    with path.open("wb") as file:
        np.save(file, np.arange(3))
        np.save(file, np.ones(9))
    tool = shunt.tree / "tests/npy_tool"
    assert shunt.execute(tool, path).stdout.startswith("[0 1 2]\n")


def test_arrays_print_as_in_numpy(shunt):
    generator = np.random.default_rng(1)
    arrays = [
        np.array([1.0, 2.5, -30.125]),
        np.array([0.1, 0.25], np.float32),
        np.array([0.1, 3], np.float16),
        np.array([[np.nan, 1.5], [-np.inf, -0.0]]),
        np.array([1e-7, 1.5, 0]),
        np.array([True, True]),
        np.array(0.1, np.float32),
        np.array(3.0),
        np.array(False),
        np.zeros((2, 0)),
        np.arange(100) - 50,
        np.arange(24).reshape(2, 3, 4),
        np.arange(2000),
        np.array([-128, 65, 127], np.int8),
        np.arange(2000).astype(np.uint8),
        np.arange(8 * 5 * 30).reshape(8, 5, 30),
        generator.uniform(1, 9, (2, 20)),
        generator.normal(size=(40, 40)) * 1e9,
    ]
    for array, (text, _) in zip(arrays, pass_through(shunt, arrays), strict=True):
        assert text == str(array)
