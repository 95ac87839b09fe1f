"""Reading from a function's bytecode what it looks at, and whether it may be left out."""

import builtins
import dis
import functools
from collections.abc import Sequence
from types import CodeType
from typing import NamedTuple

# The attribute whose value comes from `counted`. Only its remainders may be used.
COUNTER = "gradient_step_count"
# Attributes that hand a batch's or a tensor's data to Python, or keep state that no kernel shows.
UNSEEN = {"rows", "table", "is_transition", "numpy", "tolist", "data_ptr", "backward"}
UNSEEN |= {"manual_seed", "seed", "set_rng_state", "fork_rng", "save", "load", "__dict__"}
# The built-in functions that act on the outside, or reach what no name in the code gives away.
IMPURE_BUILTINS = {"print", "open", "input", "breakpoint", "next", "id", "eval", "exec"}
IMPURE_BUILTINS |= {"getattr", "hasattr", "setattr", "delattr", "vars", "globals", "__import__"}
CONSTRUCTORS = {"__init__", "__post_init__", "__attrs_post_init__"}


class Reading(NamedTuple):
    """What one function does, without the functions that it calls."""

    attributes: frozenset[str]
    globals: frozenset[str]
    obstacle: str | None  # Why a replay cannot stand in for it, as in "calls print".


@functools.cache
def read(code: CodeType) -> Reading:
    """Go through all of the code, whichever branches it takes."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    attributes = {each.argval for each in instructions if _loads_attribute(each)}
    names = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
    obstacles = (_obstacle(code, instructions, index) for index in range(len(instructions)))
    return Reading(frozenset(attributes), frozenset(names), next(filter(None, obstacles), None))


def _obstacle(code: CodeType, instructions: Sequence[dis.Instruction], index: int) -> str | None:
    instruction = instructions[index]
    name = instruction.argval
    match instruction.opname:
        case "STORE_ATTR" | "DELETE_ATTR" if code.co_name not in CONSTRUCTORS:
            return f"sets the attribute {name}"
        case "STORE_GLOBAL" | "DELETE_GLOBAL":
            return f"sets the global {name}"
        case "STORE_DEREF" if name in code.co_freevars:
            return f"sets the nonlocal {name}"
        case "IMPORT_NAME":
            return f"imports {name}"
        case "LOAD_GLOBAL" if name in IMPURE_BUILTINS and hasattr(builtins, name):
            return f"calls {name}"

    if not _loads_attribute(instruction):
        return None
    is_own = instructions[index - 1].argval == "self"  # As in a board's `self.rows`.
    if name in UNSEEN and not (is_own and name in ("rows", "table")):
        return f"uses .{name}"
    if name == COUNTER and not _takes_remainder(instructions[index + 1 :]):
        return f"uses {COUNTER} other than as in `self.{COUNTER} % n`"
    return None


def _loads_attribute(instruction: dis.Instruction) -> bool:
    return instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")


def _takes_remainder(following: Sequence[dis.Instruction]) -> bool:
    """Whether these load one operand, such as `self.hyper.delay`, and then apply `%`."""
    if not following[0].opname.startswith("LOAD_") or _loads_attribute(following[0]):
        return False
    operator = next(each for each in following[1:] if not _loads_attribute(each))
    return operator.opname == "BINARY_OP" and operator.argrepr == "%"
