import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dclust
from tests.command import dclust as run
from tests.samples import blobs, frame, labels_in, write, write_parts

MARKUP = '<img src=x onerror="document.title=1"></table>{{7*7}}'


def opened(browser, folder, width=1200):
    """The page, which must fetch nothing and fit the screen."""
    page, fetched = browser.new_page(viewport={"width": width, "height": 900}), []
    page.on("request", lambda request: fetched.append(request.url))
    file = Path(folder, "report.html").resolve()
    page.goto(file.as_uri())
    assert fetched == [file.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert file.stat().st_size < 2e6
    return page


def shoppers():
    rng, kind = np.random.default_rng(0), np.arange(900) % 3
    return pd.DataFrame({
        "customer_id": np.arange(900) + 5000,
        "AnnualSpend": np.array([5000, 900, 100])[kind] * rng.lognormal(0, 0.1, 900),
        "recency": (np.array([5, 300, 90])[kind] * rng.lognormal(0, 0.1, 900)).round(),
    })  # fmt: skip


def test_the_report_opens_with_named_segments_and_their_true_medians(here, browser):
    table = shoppers()
    summary = dclust.fit(write_parts("data", table, 3), "out")
    assert {frozenset(name.split(", ")) for name in summary["names"]} == {
        frozenset(words)
        for words in (["high annual spend", "recent"], ["lapsed"], ["low annual spend"])
    }
    page = opened(browser, "out")
    assert page.locator("h1, h2, #technical h3").all_inner_texts() == [
        "900 customers in 3 segments", "Segments", "Each segment", "Columns that were clustered",
        "Technical notes", "Map", "How many segments", "Quality", "Columns", "Settings",
    ]  # fmt: skip
    labels = labels_in("out")
    for cluster, rows in table.groupby(labels["cluster"]):
        card = page.locator(f"#segment-{cluster}")
        cells = card.locator("tbody tr", has_text="recency").locator("td").all_inner_texts()
        assert list(map(float, cells[1:3])) == [rows["recency"].median(), table["recency"].median()]
        assert (
            str(rows["customer_id"][labels["distance"][rows.index].idxmin()]) in card.inner_text()
        )
    opened(browser, "out", width=400)


def test_it_leads_with_size_value_outcome_rule_and_stability_on_one_scale(here, browser):
    table = shoppers().assign(Churn=np.where(np.arange(900) % 6 == 1, "Yes", "No"))
    dclust.fit(write("t.parquet", table), "out", 3, value="AnnualSpend")
    page = opened(browser, "out")
    overview = page.locator("table").first
    headings = ["Segment", "Size", "Total AnnualSpend", "Churn", "Rule", "Stability"]
    assert overview.locator("th").all_inner_texts() == headings
    lead = " ".join(page.locator(".lead").all_inner_texts())
    assert "33% of the customers, and 83% of all AnnualSpend" in lead
    assert "Churn is highest in lapsed, at 50%" in lead
    for cell in overview.locator("td:has(u)").all():
        track, bar = (cell.locator(part).bounding_box()["width"] for part in ("u", "u b"))
        written = float(re.match(r"[\d.]+", cell.inner_text())[0])
        assert (track, bar) == pytest.approx((64, 0.64 * written), abs=0.5)
    assert page.locator("article svg").count() == 6


def test_noise_has_a_line_of_its_own_and_losses_give_no_shares(here, browser):
    table = shoppers().assign(profit=np.resize([50, -49, 0], 900))
    dclust.fit(table, "out", 3, outliers=0.05, profile="profit", value="profit")
    overview = opened(browser, "out").locator("table").first
    line = overview.locator("tr", has_text="In no segment").locator("td").all_inner_texts()
    noise = table[labels_in("out")["cluster"] == -1]
    assert line[1].split() == ["5.0%", "45"] and line[2] == f"{noise['profit'].sum():,}"


def test_example_rows_are_marked_and_can_be_left_out(here):
    table = shoppers().assign(customer_id=lambda rows: "who-" + rows["customer_id"].astype(str))
    data = write("t.parquet", table)
    for flags, shown in ([], True), (["--no-examples"], False):
        run("fit", data, "--out", "out", "-k", 3, *flags)
        page = Path("out/report.html").read_text()
        assert ("Example rows" in page, "who-" in page) == (shown, shown)


def test_nothing_is_cut_off_or_hidden_in_print(here, browser):
    table = frame(blobs(3000, 30, 30)[0]).add_prefix("a rather long name of a column ")
    dclust.fit(write("t.parquet", table.assign(y=np.arange(3000) ** 2.0)), "out", 30, profile="y")
    page = opened(browser, "out", width=688)  # that of A4, within its margins
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    is_cut = "each => each.scrollWidth > each.clientWidth + 1 || !each.checkVisibility()"
    assert not page.evaluate(f"[...document.querySelectorAll('.scroll, article')].some({is_cut})")


def test_markup_and_other_scripts_stay_text(here, browser):
    rows, source = blobs()
    table = {MARKUP: rows[:, 0], "支出": rows[:, 1], "مدينة": [f"<b>{n}</b>" for n in source]}
    data = write("<i>.parquet", table | {"key": [f"<s>{n}" for n in range(600)]})
    dclust.fit(data, "out", 4, id="key", columns=list(table))
    page = opened(browser, "out")
    assert page.locator("img, s, td b:not(u b), script").count() == 0
    assert all(text in page.inner_text("body") for text in (MARKUP, "支出", "مدينة: <b>", "<s>"))


def test_three_hundred_clusters_of_four_hundred_long_named_features_fit_the_page(here, browser):
    table = frame(blobs(3000, 400, 300)[0]).add_prefix("<&>顧客" * 12)
    dclust.fit(write("t.parquet", table), "out", 300, settings={"effort": 0})
    assert opened(browser, "out").locator("table").first.locator("tbody tr").count() == 301


def test_the_command_in_the_report_repeats_the_run(here):
    table = shoppers().rename(columns={"AnnualSpend": 'a,"b'})
    table.to_csv("my data.csv", sep=";", index=False)
    options = {"log": 'a,"b', "filters": "recency>3", "delimiter": ";", "scale": "robust"}
    dclust.fit("my data.csv", "out", outliers=0.05, seed=4, **options)
    command = re.search('class="code">(.*)</p>', Path("out/report.html").read_text())[1]
    assert run(*shlex.split(html.unescape(command))[1:]).exit_code == 0
    assert Path("again/model.json").read_text() == Path("out/model.json").read_text()


def test_predict_keeps_the_names_and_a_sentinel_hides_no_median(here):
    table = shoppers()
    table.loc[0, "AnnualSpend"] = 999999999999
    fitted = dclust.fit(write("t.parquet", table), "out", 3, outliers=0.01, scale="robust")
    assert "AnnualSpend 0 " not in Path("out/report.html").read_text()
    assert (
        dclust.predict("out", write("few.parquet", table[3::3]), "few")["names"] == fitted["names"]
    )


def test_no_report_removes_the_last_one(here):
    data = write("t.parquet", shoppers())
    assert "high annual spend" in run("fit", data, "--out", "out").stdout
    run("fit", data, "--out", "out", "--no-report")
    assert not Path("out/report.html").exists()
    assert "report.html" not in json.loads(Path("out/summary.json").read_text())["files"]


def test_a_sampled_profile_is_the_same_on_any_split(here):
    table = frame(blobs(70_000)[0])
    for parts in (1, 5):
        dclust.fit(write_parts(f"data{parts}", table, parts), f"out{parts}", 4)
    first, second = (Path(f"out{n}/report.html").read_text() for n in (1, 5))
    assert first == second.replace("data5", "data1")


@pytest.mark.parametrize("values", [[1e90, -1e90, 3], [1e-200, 2e-200, 9e-200], [None, None, None]])
def test_extreme_or_absent_values_still_give_a_page(here, values):
    dclust.fit(write("t.parquet", {"x": [1.0, 2, 4], "y": [1, 5, 6]}), "out", 2, missing="drop")
    dclust.predict("out", write("new.parquet", {"x": values, "y": [1, 1, 1]}), "scored")
    assert not re.search(r"\bnan\b", Path("scored/report.html").read_text())
