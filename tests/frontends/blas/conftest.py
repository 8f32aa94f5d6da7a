import pytest


@pytest.fixture
def shunt(shunt):
    """These tests count routines, and take their expected values from NumPy's own `einsum`."""
    shunt.environment["SHUNT_DISABLE"] = "python"
    return shunt
