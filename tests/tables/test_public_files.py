"""Files as other people wrote them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.command import dclust, summary_of
from tests.samples import labels_in

DATA = Path(os.environ.get("DCLUST_DATA", "none"))
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="DCLUST_DATA is not set")


def fit(name, *options):
    return summary_of("fit", DATA / "customers" / name, "-k", 5, "--out", "out", *options)


@pytest.mark.parametrize(
    ("name", "rows", "id_column", "features", "missing"),
    [
        ("CC GENERAL.csv", 8950, "CUST_ID", 17, {"CREDIT_LIMIT": 1, "MINIMUM_PAYMENTS": 313}),
        ("Mall_Customers.csv", 200, "CustomerID", 4, {}),
        ("Telco-Customer-Churn.csv", 7043, "customerID", 19, {"TotalCharges": 11}),
        ("Wholesale customers data.csv", 440, None, 8, {}),
        ("bank.csv", 4521, None, 16, {"pdays": 3705}),
        ("marketing_campaign.csv", 2240, "ID", 24, {"Income": 24}),
    ],
)
def test_customer_files_need_no_flag(here, name, rows, id_column, features, missing):
    summary = fit(name)
    assert (summary["rows"], summary["id"], summary["missing"]) == (rows, id_column, missing)
    assert len(summary["features"]) == features


def test_decimal_commas_read_as_pandas_reads_them_when_told(here):
    summary = fit("countries of the world.csv", "--scale", "standard", "--no-text")
    table = pd.read_csv(DATA / "customers/countries of the world.csv", decimal=",").iloc[:, 2:]
    means = table.fillna(table.median()).groupby(labels_in("out")["cluster"]).mean()
    assert summary["features"] == list(table)
    np.testing.assert_allclose(summary["centers"], means, atol=1e-6)


def test_the_same_customers_in_three_dialects_agree(here):
    assert (
        fit("marketing_campaign.csv")["centers"]
        == fit("marketing_campaign_semicolon_bom.csv")["centers"]
    )
    assert "Income" in fit("marketing_data_currency.csv")["features"]
    (first, second) = (
        summary_of(
            "fit",
            DATA / "customers" / name,
            "-k",
            1,
            "--out",
            "out",
            "--columns",
            "income,dt_customer",
        )
        for name in ("marketing_campaign.csv", "marketing_data_currency.csv")
    )
    assert first["centers"][0][0] == second["centers"][0][0]
    assert second["centers"][0][1].startswith("2013-07")


def test_a_table_of_letters_is_clustered_unless_text_is_left_out(here):
    assert len(fit("agaricus-lepiota.data")["features"]) == 22
    result = dclust("fit", DATA / "customers/agaricus-lepiota.data", "--no-text", "--out", "no")
    assert (result.exit_code, Path("no").exists()) == (2, False)
    assert "No numeric column" in result.stderr


@pytest.mark.filterwarnings("ignore::dclust.FewerClustersWarning")
def test_every_file_of_the_parquet_projects_clusters_or_is_refused_with_a_reason(here):
    files = list(DATA.glob("parquet-testing/*"))
    outcomes = {file.name: dclust("fit", file, "-k", 2, "--out", "out") for file in files}
    assert {name: r.stderr for name, r in outcomes.items() if r.exit_code not in (0, 2)} == {}
    assert sum(result.exit_code == 0 for result in outcomes.values()) > 20
