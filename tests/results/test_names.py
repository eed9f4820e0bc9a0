import numpy as np
import pandas as pd
import pytest

import dclust
from dclust.tables import phrases
from tests.samples import blobs, frame


@pytest.mark.parametrize(
    ("column", "high", "low"),
    [
        ("MntMeatProducts", "high spend on meat products", "low spend on meat products"),
        ("NumCatalogPurchases", "many catalog purchases", "few catalog purchases"),
        ("order_cnt", "many orders", "few orders"),
        ("AVG_BAL", "high average balance", "low average balance"),
        ("Annual Income (k$)", "high annual income", "low annual income"),
        ("Year_Birth", "younger", "older"),
        ("tenure", "long tenure", "short tenure"),
        ("days_since_last_order", "lapsed", "recent"),
        ("customer_recency", "lapsed", "recent"),
        ("recency_weight", "high recency weight", "low recency weight"),
        ("recency_score", "high recency score", "low recency score"),
        ("days_since_signup", "many days since signup", "few days since signup"),
        ("支出", "high 支出", "low 支出"),
    ],
)
def test_amounts_read_as_english(column, high, low):
    name = phrases.spoken(column)
    assert [phrases.of_amount(name, is_high, "") for is_high in (True, False)] == [high, low]


@pytest.mark.parametrize(
    ("column", "level", "phrase"),
    [
        ("InternetService", "No", "no internet service"),
        ("InternetService", "DSL", "DSL internet service"),
        ("OnlineBackup", "No internet service", "no internet service"),
        ("StreamingTV", "Yes", "with streaming TV"),
        ("is_active", "false", "not active"),
        ("Contract", "Two year", "two year contract"),
        ("Marital_Status", "Married", "married"),
        ("country", "New Zealand", "in New Zealand"),
        ("Channel", "2", "channel 2"),
    ],
)
def test_levels_read_as_english(column, level, phrase):
    assert phrases.of_level(phrases.spoken(column), level, True, is_one_of_two=False) == phrase


def test_a_segment_between_the_others_is_called_so():
    spend = np.repeat([10.0, 50, 90], 100) + np.random.default_rng(0).normal(size=300)
    names = dclust.fit(pd.DataFrame({"spend": spend}), k=3)["names"]
    assert set(names) == {"low spend", "mid-range spend", "high spend"}


def test_rfm_segments_get_the_names_of_the_trade():
    kinds = {
        "Champions": (5, 30, 5000),
        "New": (12, 1, 60),
        "At risk": (150, 12, 2000),
        "Lost": (330, 2, 90),
    }
    noise = np.random.default_rng(0).lognormal(0, 0.1, (800, 3))
    rows = np.repeat(list(kinds.values()), 200, axis=0) * noise
    table = pd.DataFrame(rows, columns=["Recency", "Frequency", "Monetary"])
    labels = dclust.fit(table, k=4, log=list(table)).labels
    assert labels["segment"].tolist() == np.repeat(list(kinds), 200).tolist()


@pytest.mark.parametrize(
    "columns",
    [["recency", "frequency", "spend"], ["recency", "frequency"], ["order_recency", "spend"]],
)
def test_scores_of_recency_are_not_taken_for_days(columns):
    table = pd.DataFrame({name: np.repeat([1, 5], 50) for name in columns})
    best = dclust.fit(table, k=2).labels["segment"].iloc[-1]
    assert best.startswith(f"high {columns[0].replace('_', ' ')} score")


def test_no_name_claims_a_level_that_most_of_the_segment_lacks():
    tier = np.concatenate([np.resize(["silver", None, None], 300), np.full(300, "gold")])
    table = pd.DataFrame({"visits": np.repeat([1.0, 90], 300) + np.arange(600) % 7, "tier": tier})
    name = dclust.fit(table, k=2).labels["segment"][0]
    assert "silver" not in name or "often silver" in name


def test_embeddings_are_named_by_their_texts_and_never_by_a_dimension():
    rows, source = blobs(400, 20, 2)
    subjects = np.array(["refund for my parcel", "reset the password"])[source]
    texts = [f"please help number {n} with {subject}" for n, subject in enumerate(subjects)]
    table = pd.DataFrame({"embedding": list(rows), "text": texts})
    assert set(dclust.fit(table, k=2)["names"]) == {"about parcel, refund", "about password, reset"}
    assert dclust.fit(table, k=2, exclude="text")["names"] == ["segment 0", "segment 1"]


def test_one_segment_is_everyone():
    assert dclust.fit(frame(blobs()[0]), k=1)["names"] == ["everyone"]
