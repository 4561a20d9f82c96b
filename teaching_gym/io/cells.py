"""What one cell of a table means: a name that spreadsheets leave alone, or a number as people write it."""

import math
import re
from decimal import Decimal

_FORMULA = tuple("=+-@")
_GAPS = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_UNITS = re.compile(r"^([+-]?)[$€£¥]\s*|\s*[$€£¥]$")
_FRACTION = re.compile(r"([+-]?\d{1,15})\s*/\s*([1-9]\d{0,14})")
_FORMS = {
    mark: re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}(\{other}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)([eE][+-]?\d{{1,3}})?")
    for mark, other in (".,", ",.")
}


def protect(name: str) -> str:
    """Return the cell for `name`. Apostrophes keep it from being run as a formula, or from losing outer spaces."""
    if _is_padded(name):
        return f"'{name}'"
    return f"'{name}" if name.lstrip("'").startswith(_FORMULA) else name


def unprotect(cell: str) -> str:
    """Return the name in a stripped, non-empty cell: the inverse of `protect`."""
    if not cell.startswith("'"):
        return cell
    if len(cell) > 1 and cell.endswith("'") and _is_padded(cell):
        return cell[1:-1]
    return cell[1:] if cell.lstrip("'").startswith(_FORMULA) else cell


def _is_padded(name: str) -> bool:
    core = name.strip("'")
    return not core or core != core.strip()


def readings(cell: str) -> dict[str, float]:
    """Return the cell's value under each decimal mark, "." and ",", that makes a number of it."""
    text = _UNITS.sub(r"\1", _GAPS.sub("", unprotect(cell).replace("−", "-")))
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + _UNITS.sub(r"\1", text[1:-1])
    if fraction := _FRACTION.fullmatch(text):
        return dict.fromkeys(".,", int(fraction[1]) / int(fraction[2]))
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(".,", -math.inf if text.startswith("-") else math.inf)
    shift = -2 if text.endswith("%") else 0
    text = text.removesuffix("%").rstrip()
    return {
        mark: float(Decimal(text.replace(other, "").replace(mark, ".")).scaleb(shift))
        for mark, other in (".,", ",.")
        if _FORMS[mark].fullmatch(text)
    }
