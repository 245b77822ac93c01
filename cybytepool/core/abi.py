"""The number of the native interface. Dependents of every release look for it in this module."""


class cybytepool_abi_4:
    pass


def __getattr__(name: str) -> object:
    if not name.startswith("cybytepool_abi_"):
        raise AttributeError(name)
    raise ImportError(
        f"this module was built for {name}, and the installed cybytepool has "
        f"{cybytepool_abi_4.__name__}: rebuild it"
    )
