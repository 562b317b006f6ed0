"""A function that is compiled for other kernels refuses a call from Python, which would crash the interpreter."""

import pytest

from layerplan.core.jit.decorators import inlined, kernel


@pytest.mark.parametrize("decorator", [kernel, inlined])
def test_calling_a_kernel_from_python_is_an_ordinary_error(decorator):
    @decorator
    def double(number):
        return 2 * number

    with pytest.raises(TypeError, match="only other kernels can call double"):
        double(3)
