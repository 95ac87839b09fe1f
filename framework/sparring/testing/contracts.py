"""How a check reports a broken contract."""


class ContractError(AssertionError):
    """A component does not keep a promise that the rest of Sparring relies on. The message says which."""


def require(condition: object, contract: str) -> None:
    if not condition:
        raise ContractError(contract)
