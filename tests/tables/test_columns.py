"""Which columns are features by default, and as what."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import dclust
from dclust.tables.inference.placeholders import placeholders_in
from tests.command import dclust as command
from tests.command import summary_of
from tests.samples import labels_in, same_grouping, write, write_parts

ROWS = 600
RNG = np.random.default_rng(0)
SPEND = RNG.normal(50, 5, ROWS).round(2)


def unique(low, high):
    return low + RNG.choice(high - low, ROWS, replace=False)


def among(*values, p=None):
    return RNG.choice(values, ROWS, p=p)


def fit(more, kind="parquet", k=3, **options):
    table = pd.DataFrame({"spend": SPEND, **more})
    table.to_csv("t.csv", index=False) if kind == "csv" else table.to_parquet("t.parquet")
    return dclust.fit(f"t.{kind}", "out", k, report=False, **options)


LEFT_OUT = {
    "zip": (RNG.integers(10_000, 99_999, ROWS), "postal codes"),
    "Postal Code": (among("80331", "10115", "N 5804"), "postal codes"),
    "phone": (unique(2 * 10**9, 9 * 10**9), "phone numbers"),
    "policy_number": (among(100_231, 100_877, 104_002), "a key, by its name and values"),
    "Churn": (among("Yes", "No"), "named like an outcome"),
    "is_fraud": (among(0, 1), "named like an outcome"),
    "campaign_response": (among(0, 1), "named like an outcome"),
    "y": (among("yes", "no"), "named like an outcome"),
    "order_date": (RNG.integers(44_000, 46_000, ROWS), "dates, as numbers"),
    "created_at": (RNG.integers(1.6e9, 1.7e9, ROWS), "dates, as numbers"),
    "zip_code_prefix": (RNG.integers(1000, 99_999, ROWS), "postal codes"),
    "last_login": (unique(1_600_000_000, 1_700_000_000), "dates, as numbers"),
    "close_date": (among(20240131, 20250601, 99991231), "dates, as numbers"),
    "default_next_month": (among(0, 1), "named like an outcome"),
    "opens": (among("08:30", "09:00"), "dates or times"),
    "email": ([f"c{n}@example.org" for n in range(ROWS)], "text that seldom repeats"),
    "remark": ([f"said {n}" if n % 3 == 0 else "fine" for n in range(ROWS)], "seldom repeats"),
    "street": ([f"street {n % 150}" for n in range(ROWS)], "text with many levels"),
    "share": (among(1, 0.9999999999999999), "constant"),
}
KEPT = {
    "Population": unique(10**7, 10**8),
    "Income": unique(20_000, 99_000),
    "inhabitants": (10 ** RNG.uniform(4, 9, ROWS)).astype(int),
    "year": np.arange(1400, 2000),
    "phone": among(0, 1),
    "mobile": RNG.integers(0, 300, ROWS),
    "order_number": RNG.integers(1, 40, ROWS),
    "num_orders": RNG.integers(1, 40, ROWS),
    "response_time": RNG.random(ROWS),
    "response_3": among(1, 2, 3, 4, 5),
    "y": RNG.random(ROWS),
    "days_since_date": RNG.integers(0, 900, ROWS),
    "finish_time": RNG.integers(9_000, 20_000, ROWS),
    "miles_to_date": RNG.integers(41_000, 46_000, ROWS),
    "notional": RNG.lognormal(17.2, 0.2, ROWS).astype(int),
    "default_language": among("en", "fr"),
    "lipid": unique(0, 10**6),
    "private_label": among(0, 1),
    "PAID": unique(0, 10**6),
    "dependents": among("0", "1", "2", "3+"),
}
either_format = pytest.mark.parametrize("kind", ["parquet", "csv"])


@either_format
@pytest.mark.parametrize("name", LEFT_OUT)
def test_a_column_that_is_no_measure_is_left_out_with_its_reason(here, kind, name):
    values, reason = LEFT_OUT[name]
    summary = fit({name: values}, kind)
    assert (summary["features"], summary["id"]) == (["spend"], None)
    assert reason in summary["columns"][name]["reason"]


@either_format
@pytest.mark.parametrize("name", KEPT)
def test_a_measure_stays_though_its_name_or_its_shape_is_like_that_of_a_key(here, kind, name):
    assert fit({name: KEPT[name]}, kind)["features"] == ["spend", name]


@pytest.mark.parametrize("name", ["zip", "Churn", "order_date", "share"])
@pytest.mark.parametrize("option", ["as_is", "columns", "importance"])
def test_a_column_that_is_named_is_used(here, name, option):
    given = {"as_is": name, "columns": ["spend", name], "importance": {name: 1}}[option]
    assert fit({name: LEFT_OUT[name][0]}, **{option: given})["features"] == ["spend", name]


@either_format
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("CLIENTNUM", unique(708 * 10**6, 828 * 10**6)),
        ("account_number", [f"AC-{n}" for n in unique(0, 10**6)]),
        ("uid", unique(0, ROWS)),
        ("respondent", unique(0, 10**6)),
        ("kunde", unique(10**8, 10**9)),
        ("kunde", unique(50_000, 50_700)),
    ],
)
def test_a_key_is_the_id(here, kind, name, values):
    summary = fit({name: values}, kind)
    assert (summary["features"], summary["id"]) == (["spend"], name)
    assert labels_in("out")[name].tolist() == list(values)


def test_a_key_with_a_gap_or_a_repeat_is_no_id_and_a_plain_id_comes_first(here):
    keys = unique(10**8, 10**9)
    assert fit({"uid": np.append(keys[1:], keys[1])})["id"] is None
    assert fit({"uid": np.append(keys[1:], np.nan)})["id"] is None
    assert fit({"uid": keys, "customer_id": keys})["id"] == "customer_id"
    assert fit({"uid": keys, "branch_id": keys % 8})["id"] == "uid"
    assert fit({"uid": keys, "customer_id": np.append(1, range(1, ROWS))})["id"] == "customer_id"
    assert fit({"ssn": keys})["id"] is None
    assert fit({"uid": keys, "branch_id": keys % 8}, id="branch_id")["id"] == "branch_id"


def test_codes_with_leading_zeros_are_no_numbers_but_padded_months_are(here):
    summary = fit({"area": SPEND, "place": among("02134", "94110"), "m": among("01", "11")}, "csv")
    assert summary["features"] == ["spend", "area", "m"]


def test_a_column_that_varies_by_rounding_does_not_split_the_rows_even_if_named(here):
    expected = fit({})["sizes"]
    assert fit({"share": LEFT_OUT["share"][0]}, as_is="share")["sizes"] == expected


def test_a_table_of_text_alone_is_clustered_unless_text_is_left_out(here):
    group = np.arange(ROWS) % 3
    table = {name: np.array(list(levels))[group] for name, levels in (("a", "xyz"), ("b", "ppq"))}
    dclust.fit(write("t.parquet", table), "out")
    assert same_grouping(labels_in("out")["cluster"], group)
    assert command("fit", "t.parquet", "--no-text", "--out", "out").exit_code == 2


def test_rare_and_unseen_levels_are_pooled_alike_on_any_split(here):
    plan = np.where(np.arange(ROWS) < 60, [f"old {n % 20}" for n in range(ROWS)], among("A", "B"))
    table = pd.DataFrame({"plan": plan})
    summary = dclust.fit(write_parts("parts", table, 7), "out", 3)
    assert sorted(summary["centers"]) == [["(other)"], ["A"], ["B"]]
    (unseen,) = dclust.load("out").predict(pd.DataFrame({"plan": ["new"]}))
    assert summary["centers"][unseen] == ["(other)"]
    assert dclust.fit(write("t.parquet", table), "one", 3)["centers"] == summary["centers"]
    assert "22 levels" in dclust.fit("parts", "all", 3, as_is="plan")["columns"]["plan"]["reason"]


@pytest.mark.parametrize(
    ("kind", "name", "values", "options"),
    [
        ("parquet", "region", [1, 2, 30], {"categorical": "Region"}),
        ("csv", "region", [1.0, 2.0, 30.0], {"categorical": "region"}),
        ("parquet", "region", pd.Categorical([1, 2, 30]), {}),
        ("csv", "region_code", [1, 2, 30], {}),
    ],
)
def test_codes_are_categories_however_a_later_table_stores_them(here, kind, name, values, options):
    codes = pd.Series(values).repeat(ROWS // 3).array
    summary = fit({name: codes}, kind, exclude="spend", **options)
    assert sorted(summary["centers"]) == [["1"], ["2"], ["30"]]
    for later in ([2, 30], [2.0, 30.0], ["2", "30.0"]):
        found = dclust.load("out").predict(pd.DataFrame({name: later}))
        assert [summary["centers"][cluster] for cluster in found] == [["2"], ["30"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"categorical": "a", "exclude": "a"}, "named twice"),
        ({"categorical": "a", "columns": "spend"}, "not in columns="),
        ({"importance": {"a": 2}, "exclude": "a"}, "'a', which is not a feature"),
        ({"importance": {"a": -1}}, "above 0"),
        ({"importance": {"spent": 2}}, "Did you mean 'spend'"),
        ({"importance": "a=2"}, "columns with factors"),
    ],
)
def test_options_that_cannot_hold_are_refused(here, options, message):
    with pytest.raises(dclust.InputError, match=message):
        fit({"a": among(1, 2, 3)}, **options)


def spiked(value, share, rest):
    return np.where(np.arange(len(rest)) < share * len(rest), value, rest)


DAYS = RNG.integers(0, 365, 2000)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (spiked(-200, 0.04, RNG.normal(18, 9, 2000)), [-200]),
        (spiked(999, 0.96, DAYS % 28), [999]),
        (spiked(999, 0.5, 2 * DAYS), [999]),
        (spiked(-1, 0.1, DAYS), [-1]),
        (spiked(99_999, 0.005, spiked(0, 0.9, 100 * DAYS)), [99_999]),
        (spiked(98, 0.02, spiked(99, 0.05, DAYS % 18)), [98, 99]),
        (spiked(-9, 0.02, spiked(999, 0.05, DAYS % 80)), [-9, 999]),
        (spiked(0, 0.05, 1950 + DAYS % 55), [0]),
        (spiked(-999.9, 0.05, DAYS).astype(np.float32), [-999.9]),
        (spiked(-200, 0.08, RNG.normal(10, 30, 2000)), [-200]),
        (np.append(spiked(-200, 0.2, DAYS), -201.5), [-200]),
        (spiked(999_999.99, 0.05, DAYS), [999_999.99]),
        (spiked(1e30, 0.05, DAYS).astype(np.float32), [1e30]),
        (spiked(99, 0.05, DAYS % 2), [99]),
        (spiked(9, 0.05, 1 + DAYS % 5), [9]),
        (spiked(1900, 0.05, 1950 + DAYS % 55), [1900]),
        (DAYS % 10, []),
        (RNG.choice([8, 16, 32, 64, 128], 2000), []),
        (RNG.choice([9.99, 14.99, 19.99, 29.99, 99.99], 2000), []),
        (RNG.choice([0, 5, 99], 2000), []),
        (spiked(0, 0.6, RNG.normal(900, 10, 2000)), []),
        (spiked(100, 0.3, DAYS % 100), []),
        (spiked(99, 0.01, DAYS % 98), []),
        (spiked(1000, 0.1, DAYS), []),
        (spiked(-1, 0.2, RNG.uniform(-1, 1, 2000)), []),
        (DAYS % 8 - 1, []),
        (spiked(999, 0.0005, DAYS % 28), []),
    ],
)
def test_a_placeholder_is_a_round_spike_that_cannot_belong(values, expected):
    assert placeholders_in(values.astype(float)) == expected


@either_format
@pytest.mark.parametrize("missing", ["median", "drop", "error"])
def test_a_placeholder_is_a_flag_and_a_filled_value_and_loses_no_row(here, kind, missing):
    days = spiked(999, 0.7, 5 + DAYS[:ROWS] % 20)
    summary = fit({"days": days}, kind, 2, exclude="spend", missing=missing)
    labels = labels_in("out")
    assert (summary["missing"], summary["dropped"]) == ({"days": 420}, 0)
    assert labels["missing"].tolist() == (days == 999).tolist()
    assert same_grouping(labels["cluster"], days == 999)
    assert all(5 < center < 25 for (center,) in summary["centers"])
    assert "days not recorded" in summary["names"]


def test_a_real_gap_beside_placeholders_is_still_dropped_or_refused(here):
    days = np.append(spiked(-1, 0.5, DAYS[: ROWS - 1]), np.nan)
    assert fit({"days": days}, missing="drop")["dropped"] == 1
    with pytest.raises(dclust.InputError, match="row 600"):
        fit({"days": days}, missing="error")


@pytest.mark.parametrize("options", [{"scale": "standard"}, {"as_is": "days"}])
def test_a_placeholder_is_a_number_if_the_user_says_so(here, options):
    summary = fit({"days": spiked(999, 0.5, DAYS[:ROWS] % 20)}, k=2, exclude="spend", **options)
    assert (summary["missing"], max(summary["centers"])) == ({}, [pytest.approx(999)])


def test_every_decision_is_on_one_screen_with_a_way_to_overrule_it(here):
    table = {name: values for name, (values, _) in list(LEFT_OUT.items())[:5]}
    table |= {"days": spiked(-1, 0.5, DAYS[:ROWS]), "revenue": RNG.lognormal(0, 1.5, ROWS)}
    table |= {f"answer {number}": among("yes", "no") for number in range(60)}
    shown = command("fit", write("t.parquet", table), "--out", "out").stdout
    for words in ("(postal codes): zip", "Placeholder -1", "log scale: revenue", "--as-is"):
        assert words in shown
    assert len(shown.splitlines()) <= 48
    treatments = summary_of("fit", "t.parquet", "-k", 2, "--out", "out")["treatments"]
    assert {each["column"] for each in treatments} == {"days", "revenue"}


def test_a_sorted_table_shows_what_its_first_rows_hide(here):
    group = np.arange(6000) // 2000
    table = {"y": group // 2, "store_code": group, "mobile": np.where(group, group % 2, np.nan)}
    columns = dclust.fit(write("t.parquet", table), "out", 2)["columns"]
    assert [columns[name]["reason"] for name in table] == [
        "named like an outcome",
        "codes, one-hot in 3 levels",
        "numbers",
    ]


def test_an_importance_of_one_changes_nothing(here):
    cities = among(*range(40), p=[0.6, 0.21] + [0.005] * 38)
    table = {"region_code": among(1, 2, 7), "city": [f"city {number}" for number in cities]}
    assert fit(table, importance=dict.fromkeys(table, 1))["centers"] == fit(table)["centers"]


@either_format
@pytest.mark.parametrize("tick", ["Python", 1, True])
def test_a_box_that_is_ticked_or_blank_is_yes_or_no(here, kind, tick):
    ticked = np.arange(ROWS) % 3 == 0
    boxes = pd.Series(np.where(ticked, np.array(tick, object), None)).infer_objects()
    summary = fit({"uses": boxes}, kind, 2, exclude="spend", missing="error")
    clusters = labels_in("out")["cluster"]
    assert same_grouping(clusters, ticked) and not summary["missing"]
    frame = pd.DataFrame({"uses": boxes})
    assert dclust.load("out").predict(frame).tolist() == clusters.tolist()
    query = dclust.export_sql("out", "duckdb", "frame")
    assert duckdb.sql(query).df()["cluster"].tolist() == clusters.tolist()


def test_true_and_false_as_a_category_mean_the_same_in_csv_and_in_a_frame(here):
    vip = among(True, False)
    fit({"vip": vip}, "csv", 2, exclude="spend", categorical="vip")
    assert same_grouping(dclust.load("out").predict(pd.DataFrame({"vip": vip})), vip)


def test_a_question_mark_in_text_is_missing_and_na_is_a_level(here):
    answers = among("NA", "EU", "?", "N/A")
    summary = fit({"market": answers}, "csv")
    assert summary["missing"] == {"market": np.isin(answers, ["?", "N/A"]).sum()}


def test_predict_tells_of_levels_that_the_model_never_saw(here):
    fit({"plan": among("Gold", "Basic")})
    assert not command("predict", "out", "t.parquet", "--out", "again").stderr
    write("new.parquet", {"spend": SPEND, "plan": ["Platinum", "BASIC"] * (ROWS // 2)})
    notice = command("predict", "out", "new.parquet", "--out", "again").stderr
    assert "In 50% of the rows, 'plan' has a level" in notice


@either_format
def test_outcomes_are_profiled_exactly(here, kind):
    churn = pd.Series(np.where(SPEND > 55, "Yes", among("Yes", "No", p=[0.1, 0.9])))
    target = pd.Series(SPEND * 3).mask(SPEND < 42)
    profiles = fit({"Churn": churn, "target": target}, kind)["profiles"]
    clusters = labels_in("out")["cluster"]
    expected = (churn == "Yes").groupby(clusters).mean()
    np.testing.assert_allclose(profiles["Churn"]["shares"]["Yes"], expected)
    np.testing.assert_allclose(profiles["target"]["mean"], target.groupby(clusters).mean())
    np.testing.assert_allclose(profiles["target"]["total"], target.groupby(clusters).sum())
    shown = command("fit", f"t.{kind}", "-k", 3, "--out", "out").stdout
    for text in (shown, (here / "out/report.html").read_text()):
        assert "Churn" in text and f"{expected.max():.0%}" in text


def test_an_outcome_that_cannot_be_read_stops_nothing(here):
    assert fit({"target": ["oops", *SPEND[1:].astype(str)]}, "csv")["profiles"] == {}


@pytest.mark.parametrize("tick", ["Yes", 1])
def test_an_outcome_that_is_ticked_or_blank_is_profiled_over_all_rows(here, tick):
    ticked = pd.Series(SPEND > 50)
    profile = fit({"Churn": pd.Series(tick, ticked.index).where(ticked)})["profiles"]["Churn"]
    shares = profile["mean"] if tick == 1 else profile["shares"]["Yes"]
    np.testing.assert_allclose(shares, ticked.groupby(labels_in("out")["cluster"]).mean())


def test_letter_case_makes_no_level_in_a_fit_or_in_sql(here):
    plans = among("Gold", "gold", "GOLD", "Basic", p=[0.3, 0.1, 0.1, 0.5])
    assert sorted(fit({"plan": plans}, k=2, exclude="spend")["centers"]) == [["Basic"], ["Gold"]]
    frame = pd.DataFrame({"plan": plans})  # noqa: F841
    found = duckdb.sql(dclust.export_sql("out", "duckdb", "frame")).df()["cluster"]
    assert same_grouping(found, plans == "Basic")
