"""How a check reports a broken contract."""


class ContractError(AssertionError):
    """A component breaks a promise that the rest of Sparring relies on. The message says which."""


def require(condition: object, contract: str) -> None:
    """Raise a ContractError with the text `contract`, unless `condition` holds."""
    if not condition:
        raise ContractError(contract)


def describe_fault(error: Exception) -> str:
    """Say what went wrong in a check: a broken contract, or any other error by its type."""
    if isinstance(error, ContractError):
        return str(error)
    return f"It raised {type(error).__name__}: {error}"
