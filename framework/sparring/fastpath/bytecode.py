"""Reading from a function's bytecode what it looks at, and whether it may be left out."""

import builtins
import dis
import functools
import itertools
from collections.abc import Sequence
from types import CodeType
from typing import NamedTuple

# The attribute whose value comes from `counted`. Only its remainders may be used.
COUNTER = "gradient_step_count"
# Attributes that hand a batch's or a tensor's data to Python, or keep state that no kernel shows.
UNSEEN = {"rows", "table", "is_transition", "numpy", "tolist", "data_ptr", "backward"}
UNSEEN |= {"manual_seed", "seed", "set_rng_state", "fork_rng", "save", "load", "__dict__"}
# The built-in functions that act on the outside, or reach what no name in the code gives away.
IMPURE_BUILTINS = {"print", "open", "input", "breakpoint", "id", "eval", "exec"}
IMPURE_BUILTINS |= {"getattr", "hasattr", "setattr", "delattr", "vars", "globals", "__import__"}
CONSTANT_LOADS = {"LOAD_CONST", "LOAD_SMALL_INT"}
CONSTRUCTORS = {"__init__", "__post_init__", "__attrs_post_init__"}


class Reading(NamedTuple):
    """What one function does, without the functions that it calls."""

    attributes: frozenset[str]
    globals: frozenset[str]
    uses_remainders_value: bool  # Whether it uses more of `COUNTER % n` than whether that is 0.
    obstacle: str | None  # Why a replay cannot stand in for it, as in "calls print".


@functools.cache
def read(code: CodeType) -> Reading:
    """Go through all of the code, whichever branches it takes."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    attributes = {each.argval for each in instructions if _loads_attribute(each)}
    names = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
    obstacles = (_obstacle(code, instructions, index) for index in range(len(instructions)))
    uses_value = any(
        not _tests_remainder_for_zero(instructions[index + 1 :])
        for index, each in enumerate(instructions)
        if _loads_attribute(each) and each.argval == COUNTER
    )
    obstacle = next(filter(None, obstacles), None)
    return Reading(frozenset(attributes), frozenset(names), uses_value, obstacle)


def _obstacle(code: CodeType, instructions: Sequence[dis.Instruction], index: int) -> str | None:
    instruction = instructions[index]
    name = instruction.argval
    owner = _last_loaded(instructions[index - 1])
    # An autograd function's `ctx` lasts only for the step.
    has_new_owner = owner == "ctx" or (owner == "self" and code.co_name in CONSTRUCTORS)
    match instruction.opname:
        case "STORE_ATTR" | "DELETE_ATTR" if not has_new_owner:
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
    is_own = owner == "self" and name in ("rows", "table")  # As in a board's `self.rows`.
    if name in UNSEEN and not is_own:
        return f"uses .{name}"
    if name == COUNTER and not _takes_remainder(instructions[index + 1 :]):
        return f"uses {COUNTER} other than as in `self.{COUNTER} % n`"
    return None


def _last_loaded(instruction: dis.Instruction) -> object:
    """From Python 3.13 on, one instruction may load two variables."""
    value = instruction.argval
    return value[-1] if type(value) is tuple and "FAST" in instruction.opname else value


def _loads_attribute(instruction: dis.Instruction) -> bool:
    return instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")


def _takes_remainder(following: Sequence[dis.Instruction]) -> bool:
    """Whether these load one operand, such as `self.hyper.delay`, and then apply `%`."""
    if not following[0].opname.startswith("LOAD_") or _loads_attribute(following[0]):
        return False
    operator = next(each for each in following[1:] if not _loads_attribute(each))
    return operator.opname == "BINARY_OP" and operator.argrepr == "%"


def _tests_remainder_for_zero(following: Sequence[dis.Instruction]) -> bool:
    """Whether the first operator's result goes only to `== 0`, `!= 0`, `not` or `if`."""
    rest = itertools.dropwhile(lambda each: each.opname != "BINARY_OP", following)
    match list(itertools.islice(rest, 1, 3)):
        case [first, *_] if first.opname.startswith(("POP_JUMP", "UNARY_NOT", "TO_BOOL")):
            return True
        case [first, second] if first.argval == 0 and first.opname in CONSTANT_LOADS:
            return second.opname == "COMPARE_OP" and second.argval in ("==", "!=")
    return False
