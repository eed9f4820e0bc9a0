"""Write subscribers.csv: made-up customers of a streaming service, to try a segmentation on."""

import numpy as np
import pandas as pd

COUNT = 12_000
PLANS = ["Basic", "Standard", "Family"]
KINDS = pd.DataFrame(
    [
        [0.30, 3, 9, 0.4, 1, 0.42, [0.8, 0.2, 0.0]],
        [0.27, 34, 38, 0.3, 2, 0.06, [0.1, 0.8, 0.1]],
        [0.18, 28, 70, 0.5, 5, 0.04, [0.0, 0.1, 0.9]],
        [0.15, 40, 3, 0.2, 1, 0.24, [0.6, 0.4, 0.0]],
        [0.10, 14, 24, 5.0, 2, 0.55, [0.2, 0.6, 0.2]],
    ],
    columns=["share", "tenure", "hours", "calls", "devices", "churn", "plans"],
)


def subscribers() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    kind = KINDS.iloc[rng.choice(len(KINDS), COUNT, p=KINDS["share"])].reset_index(drop=True)
    plan = np.array([rng.choice(len(PLANS), p=odds) for odds in kind["plans"]])
    extras = rng.gamma(2, kind["hours"] / 2)
    return pd.DataFrame(
        {
            "customer_id": [f"S{number:05d}" for number in range(COUNT)],
            "plan": np.array(PLANS)[plan],
            "tenure": np.ceil(kind["tenure"] * rng.lognormal(0, 0.35, COUNT)).astype(int),
            "viewing_hours": (kind["hours"] * rng.lognormal(0, 0.3, COUNT)).round(1),
            "num_devices": 1 + rng.poisson(kind["devices"] - 0.8),
            "support_calls": rng.poisson(kind["calls"]),
            "region": rng.choice(["North", "South", "East", "West"], COUNT),
            "revenue": (12 * np.array([7, 13, 21])[plan] + extras).round(2),
            "churned": np.where(rng.random(COUNT) < kind["churn"], "Yes", "No"),
        }
    )


if __name__ == "__main__":
    subscribers().to_csv("subscribers.csv", index=False)
