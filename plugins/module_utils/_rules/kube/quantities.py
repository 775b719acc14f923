"""Resource quantities, such as 250m or 64Mi."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

_QUANTITY = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?)([numkMGTPE]|[KMGTPE]i)?")
_SCALES = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(("n", "u", "m", None, *"kMGTPE"), start=-3)},
    **{f"{suffix}i": Decimal(1024) ** power for power, suffix in enumerate("KMGTPE", start=1)},
}


def quantity(value: Any) -> Decimal | None:
    match = _QUANTITY.fullmatch(str(value).strip()[:64])
    return Decimal(match[1]) * _SCALES[match[2]] if match else None
