import pytest


@pytest.fixture
def shunt(shunt):
    """The hooks in NumPy stay on, but these tests count only the calls of routines."""
    shunt.counts_only_routines = True
    return shunt
