"""An estimator's constructor, from parameters that are declared as a dataclass's fields are."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

_Estimator = TypeVar("_Estimator")


@dataclass_transform(eq_default=False)
def with_parameters(cls: type[_Estimator]) -> type[_Estimator]:
    """Give the class a dataclass's `__init__`, but do not leave it marked as a dataclass.

    Dask takes a dataclass to be no more than its fields. It would mistake two fitted estimators
    with equal parameters for each other, and so give the results of one for both.
    """
    dataclass(cls, repr=False, eq=False)
    delattr(cls, "__dataclass_fields__")
    return cls
