"""Annotations for the fields of `Settings`."""

from typing import Annotated, Any

from pydantic import PlainValidator as Check

from rl_triad.settings import checks

Number = Annotated[float, Check(checks.number)]
Positive = Annotated[float, Check(checks.positive)]
NonNegative = Annotated[float, Check(checks.non_negative)]
Fraction = Annotated[float, Check(checks.fraction)]
Count = Annotated[int, Check(checks.whole(1))]
Switch = Annotated[bool, Check(checks.switch)]
Numbers = Annotated[Any, Check(checks.optional(checks.numbers))]
Fractions = Annotated[Any, Check(checks.optional(checks.fractions))]
Policy = Annotated[Any, Check(checks.optional(checks.policy))]

__all__ = [
    "Check",
    "Count",
    "Fraction",
    "Fractions",
    "NonNegative",
    "Number",
    "Numbers",
    "Policy",
    "Positive",
    "Switch",
]
