"""Which of a board's power rails add up to the whole board."""

from typing import TypeVar

Value = TypeVar("Value")

INPUT_RAILS = ("VDD_IN", "POM_5V_IN", "VIN")
"""The rails that feed all the others, on a Jetson that has one of them."""
FED_BY_ANOTHER = ("VDDQ_VDD2_1V8AO",)
"""The rails that would count twice. On an AGX Orin, VIN_SYS_5V0 includes this one."""


def whole_board(rails: list[tuple[str, Value]]) -> list[Value]:
    """Pick from (rail name, value) pairs the values that add up to the board's power, with none counted twice."""
    inputs = [value for name, value in rails if name in INPUT_RAILS]
    return inputs[:1] or [value for name, value in rails if name not in FED_BY_ANOTHER]
