"""Python runs this as it starts, because shunt's preload has put this folder first on PYTHONPATH."""

import os
import sys

import _shunt_numpy


def _leave_no_trace() -> None:
    folder = os.path.dirname(__file__)
    first, _, rest = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
    if first == folder and rest:
        os.environ["PYTHONPATH"] = rest
    elif first == folder:
        del os.environ["PYTHONPATH"]
    sys.path[:] = [each for each in sys.path if each != folder]
    sys.path_importer_cache.pop(folder, None)


_leave_no_trace()
_shunt_numpy.begin()
# The program's own takes this one's place. If there is none, Python passes over the error as it always does.
del sys.modules[__name__]
__import__(__name__)
