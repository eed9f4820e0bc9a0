"""What dclust raises and warns of."""


class InputError(ValueError):
    """The call or its data is wrong. The message says what, where and what to do."""


class NoRowsError(InputError):
    """There is nothing to cluster."""


class InputChangedError(RuntimeError):
    """Rows read a second time were not the rows read at first."""


class FewerClustersWarning(UserWarning):
    """The data has fewer distinct rows than the clusters asked for."""
