"""Made-up customers of a shop, for the demo."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dclust.tables.arrays import arrow


class _Kind(NamedTuple):
    share: float
    days_since_order: float
    orders_per_year: float
    average_basket: float
    discount_share: float
    years_as_customer: float


_KINDS = {
    "regulars": _Kind(0.12, 9, 38, 85, 0.10, 6.0),
    "big baskets": _Kind(0.07, 45, 6, 310, 0.05, 4.0),
    "bargain hunters": _Kind(0.24, 30, 14, 38, 0.65, 3.0),
    "newcomers": _Kind(0.33, 25, 3, 52, 0.20, 0.5),
    "lapsed": _Kind(0.24, 290, 2, 60, 0.25, 4.5),
}
KINDS = len(_KINDS)


def make_customers(start: int, stop: int) -> pa.Table:
    """Customers start..stop: always the same ones for the same range."""
    rng = np.random.default_rng(start)
    count = stop - start
    kinds = list(_KINDS.values())
    drawn = rng.choice(KINDS, count, p=[kind.share for kind in kinds])
    _, days, orders, basket, discount, years = np.array(kinds)[drawn].T
    columns = {
        "customer_id": np.arange(start, stop) + 100_000,
        "days_since_order": (days * rng.lognormal(0, 0.3, count)).astype(np.int32),
        "orders_per_year": (1 + rng.poisson(orders - 1)).astype(np.int32),
        "average_basket": (basket * rng.lognormal(0, 0.22, count)).round(2),
        "discount_share": rng.beta(20 * discount, 20 * (1 - discount)).round(3),
        "years_as_customer": rng.gamma(12, years / 12).round(1),
    }
    return pa.Table.from_arrays(list(map(arrow, columns.values())), list(columns))
