"""The help of `secret`. It stands apart, so that listing the commands does not load those of `secret`."""


def secret() -> None:
    """Keep keys out of the server file.

    The file says ${NAME}. That name resolves from the environment first, and then from the store.
    A key that `adopt` or `setup` has moved comes from the store alone.

    Examples:
      echo "$DOCS_TOKEN" | mcpctl secret set DOCS_TOKEN
      mcpctl secret list
      mcpctl secret run -- codewhale
    """
