"""Uses the first CUDA card itself, beside products that shunt may send there: card.py WAY [NUMBER]"""

import ctypes
import os
import sys
import time

import numpy as np

driver = ctypes.CDLL("libcuda.so.1")
NO_DEVICE = 100
ILLEGAL_ADDRESS = 700
WRITE_TO_NOWHERE = b"""
.version 7.0
.target sm_50
.address_size 64
.visible .entry stray() {
  .reg .b64 address;
  mov.b64 address, 8;
  st.global.b64 [address], address;
  ret;
}
"""


def call(name, *arguments):
    status = getattr(driver, name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def join_the_primary_context():
    context = ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)


def poison():
    join_the_primary_context()
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    call("cuModuleLoadData", ctypes.byref(module), WRITE_TO_NOWHERE)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"stray")
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    assert driver.cuCtxSynchronize() == ILLEGAL_ADDRESS


def fill(spare_bytes):
    """Holds all but so much of the card, until its input ends."""
    join_the_primary_context()
    allocate(free_bytes() - spare_bytes)
    print("full", flush=True)
    sys.stdin.read()


def multiply(order):
    """Whole numbers, so that the check by a vector is exact."""
    a, b = np.random.default_rng(order).integers(-4, 5, (2, order, order)).astype(float)
    x = np.arange(order) % 7.0
    assert np.array_equal((a @ b) @ x, a @ (b @ x))


def allocate(count):
    address = ctypes.c_uint64()
    call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(count))
    return address


def free_bytes():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    return free.value


def reset():
    join_the_primary_context()
    call("cuDevicePrimaryCtxReset_v2", 0)


def capture_a_graph():
    """In the global mode, which a call on any of the process's threads can spoil."""
    join_the_primary_context()
    stream, graph, address = ctypes.c_void_p(), ctypes.c_void_p(), allocate(4096)
    call("cuStreamCreate", ctypes.byref(stream), 1)
    call("cuStreamBeginCapture_v2", stream, 0)
    call("cuMemsetD8Async", address, 0, ctypes.c_size_t(4096), stream)
    multiply(2000)
    time.sleep(1)  # in which shunt frees its idle buffers
    call("cuStreamEndCapture", stream, ctypes.byref(graph))


def hide_the_cards():
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    assert driver.cuInit(0) == NO_DEVICE


def use_it_in_a_child():
    child = os.fork()
    if child == 0:
        join_the_primary_context()
        allocate(4096)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def take_the_memory_back():
    join_the_primary_context()
    before = free_bytes()
    multiply(12_000)
    deadline = time.monotonic() + 20
    while free_bytes() < before - (512 << 20):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def use_pytorch():
    import torch

    x = torch.ones(512, 512, device="cuda")
    x @ x
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x @ x
        multiply(2000)
    x.fill_(2)
    graph.replay()
    assert (y == 2048).all().item()


def use_cupy():
    import cupy

    x = cupy.ones((512, 512))
    y = x @ x
    multiply(2000)
    assert (y + 1).get().min() == 513


if len(sys.argv) > 2:
    globals()[sys.argv[1]](int(sys.argv[2]))
else:
    multiply(1500)
    globals()[sys.argv[1]]()
    multiply(1501)
    multiply(1502)
