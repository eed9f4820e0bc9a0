from contextlib import contextmanager

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import sqlglot
from sqlglot.optimizer.qualify import qualify

import dclust
from tests.command import dclust as run
from tests.samples import blobs, frame, labels_in, write

ODD = "sp\"end`s\\ '); DROP TABLE t; --"
ROWS, SOURCE = blobs(400, 4, spread=6)
TABLE = pa.table({
    "Key": np.arange(400) // 2,
    ODD: pa.array(ROWS[:, 0], mask=np.arange(400) % 11 == 0),
    "支出": np.where(np.arange(400) % 13, ROWS[:, 1], np.nan),
    "member": SOURCE % 2 == 0,
    "joined": (ROWS[:, 2] * 30 + 19_000).astype("datetime64[D]"),
    "city": [("O'Fallon", "a\\b\t", None, "Köln\u00a0")[n % 4] for n in SOURCE + np.arange(400)],
    "vector": ROWS[:, 2:].tolist(),
})  # fmt: skip
TYPES = "bigint", "float8", "float8", "boolean", "date", "text", "float8[]"
FITS = [
    {},
    {"missing": "drop", "scale": "none", "k": 1},
    {"log": ODD, "clip": 0.05, "scale": "robust", "pca": 4},
    {"outliers": 0.1, "k": 40},
    {"method": "bisecting"},
    {"min_size": 70, "max_size": 90},
]


def expected_and_query(dialect, k=5, **options):
    data = write("t.parquet", TABLE)
    dclust.fit(data, "out", k, id="Key", columns=TABLE.column_names[1:], **options)
    result = run("export", "out", "--sql", dialect, "--table", "shop.my table")
    return sorted(labels_in("out")[["Key", "cluster"]].itertuples(index=False)), result.stdout


@contextmanager
def loaded(postgres):
    """A cursor, with the table in place."""
    names = (name.replace('"', '""') for name in TABLE.column_names)
    columns = ", ".join(f'"{name}" {kind}' for name, kind in zip(names, TYPES, strict=True))
    with postgres.transaction(force_rollback=True), postgres.cursor() as cursor:
        cursor.execute(f'CREATE SCHEMA shop; CREATE TABLE shop."my table" ({columns})')
        with cursor.copy('COPY shop."my table" FROM STDIN') as copy:
            for row in TABLE.to_pylist():
                copy.write_row(list(row.values()))
        yield cursor


@pytest.mark.parametrize("options", FITS)
def test_duckdb_gives_the_labels_of_predict(here, options):
    expected, query = expected_and_query("duckdb", **options)
    database = duckdb.connect()
    database.execute("""CREATE SCHEMA shop; CREATE TABLE shop."my table" AS FROM 't.parquet'""")
    assert sorted(database.execute(query).fetchall()) == expected
    assert [column[0] for column in database.description] == ["Key", "cluster"]


@pytest.mark.parametrize("options", FITS)
def test_postgresql_gives_the_labels_of_predict(here, postgres, options):
    expected, query = expected_and_query("postgresql", **options)
    with loaded(postgres) as cursor:
        assert sorted(cursor.execute(query).fetchall()) == expected


@pytest.mark.parametrize("options", [{}, {"outliers": 0.1, "k": 8}, {"method": "gmm"}])
@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_rules_give_on_an_engine_the_figures_that_they_state(here, postgres, dialect, options):
    data = write("t.parquet", TABLE)
    result = dclust.fit(data, "out", **{"k": 5, "columns": TABLE.column_names[1:]} | options)
    labels = labels_in("out")["cluster"].to_numpy()
    query = dclust.export_sql("out", dialect, "shop.my table", rules=True, id="Key")
    assert query.count("CASE") == 1
    database = duckdb.connect()
    database.execute("""CREATE SCHEMA shop; CREATE TABLE shop."my table" AS FROM 't.parquet'""")
    with loaded(postgres) as cursor:
        engine = database if dialect == "duckdb" else cursor
        found = np.array(engine.execute(query).fetchall())[:, 1]
        assert f"on {(found == labels).mean():.1%} of" in query.splitlines()[0]
        for cluster, rule in enumerate(result["rules"]):
            if "city is" in rule["text"]:  # a segment's own rule trims only plain spaces
                continue
            picks = engine.execute(f'SELECT ({rule["sql"]}) IS TRUE FROM shop."my table"')
            picked = np.ravel(picks.fetchall())
            assert (labels[picked] == cluster).mean() == pytest.approx(rule["precision"], abs=1e-4)
            assert picked[labels == cluster].mean() == pytest.approx(rule["coverage"], abs=1e-4)


def test_spark_gives_the_labels_of_predict(here):
    builder = pytest.importorskip("pyspark.sql").SparkSession.builder.master("local[1]")
    quiet = {"driver.bindAddress": "127.0.0.1", "driver.host": "127.0.0.1", "ui.enabled": "false"}
    with builder.config(
        map={f"spark.{key}": value for key, value in quiet.items()}
    ).getOrCreate() as spark:
        for options in FITS:
            expected, query = expected_and_query("spark", **options)
            spark.read.parquet(str(here / "t.parquet")).createOrReplaceGlobalTempView("`my table`")
            found = spark.sql(query.replace("`shop`", "global_temp")).collect()
            assert sorted(map(tuple, found)) == expected


@pytest.mark.parametrize("dialect", ["spark", "bigquery", "snowflake"])
def test_the_other_dialects_parse_as_one_select_with_the_names_intact(here, dialect):
    expected_and_query(dialect, **FITS[2])
    (query,) = sqlglot.parse(dclust.export_sql("out", dialect, "t", keep_case=True), dialect)
    assert query.named_selects == ["Key", "cluster"]
    assert set(TABLE.column_names) <= {c.name for c in query.find_all(sqlglot.exp.Column)}


@pytest.mark.parametrize("rules", [False, True])
def test_snowflake_gets_plain_names_in_upper_case_as_it_holds_them(here, rules):
    expected_and_query("snowflake")
    text = dclust.export_sql("out", "snowflake", "shop.t", rules=rules)
    query = sqlglot.parse_one(text, "snowflake")
    assert query.named_selects == ["KEY", "CLUSTER"]
    held = ["KEY", ODD, "支出", "MEMBER", "JOINED", "CITY", "VECTOR"]
    schema = {'"SHOP"': {'"T"': {sqlglot.to_identifier(n, True).sql(): "TEXT" for n in held}}}
    qualify(query, "snowflake", schema=schema)  # which refuses a name that the table lacks


def test_names_that_differ_only_in_case_are_refused_for_snowflake(here):
    dclust.fit(write("t.parquet", {"a": [1, 2, 7], "A": [3, 1, 1]}), "out", 2)
    with pytest.raises(dclust.InputError, match="keep_case"):
        dclust.export_sql("out", "snowflake", "t")


def test_a_wide_model_without_an_id_returns_its_features(here):
    dclust.fit(write("t.parquet", frame(blobs(60, 400)[0])), "out", 4)
    duckdb.execute("CREATE OR REPLACE TABLE wide AS FROM 't.parquet'")
    found = duckdb.execute(dclust.export_sql("out", "duckdb", "wide")).df()
    assert found["cluster"].tolist() == labels_in("out")["cluster"].tolist()
    assert "x399" in found


def test_postgresql_runs_the_widest_query_that_is_exported_for_it(here, postgres):
    table = frame(blobs(5, 832)[0]).assign(key=range(5))
    dclust.fit(write("t.parquet", table), "out", 2, exclude="key", report=False)
    with pytest.raises(dclust.InputError, match=r"1,665 columns.*id="):
        dclust.export_sql("out", "postgres", "wide")
    with_id = dclust.export_sql("out", "postgres", "wide", id="key")
    dclust.fit("t.parquet", "out", 2, exclude=["key", "x0"], report=False)
    columns = ", ".join(f"{name} float8 DEFAULT 0" for name in table)
    with postgres.transaction(force_rollback=True):
        postgres.execute(f"CREATE TABLE wide ({columns}); INSERT INTO wide DEFAULT VALUES")
        assert len(postgres.execute(with_id).fetchone()) == 2
        assert len(postgres.execute(dclust.export_sql("out", "postgres", "wide")).fetchone()) == 832


def test_a_query_too_long_for_bigquery_is_refused_for_it_alone(here):
    data = write("t.parquet", frame(blobs(64, 384)[0]))
    dclust.fit(data, "out", 64, settings={"effort": 0}, report=False)
    assert len(dclust.export_sql("out", "snowflake", "t")) > 2**20
    with pytest.raises(dclust.InputError, match="1,024,000"):
        dclust.export_sql("out", "bigquery", "t")


@pytest.mark.parametrize(("dialect", "table"), [("oracle", "t"), ("duckdb", "a..b")])
def test_a_bad_call_is_refused(here, dialect, table):
    dclust.fit(write("t.parquet", {"x": [1, 2]}), "out", 1)
    result = run("export", "out", "--sql", dialect, "--table", table)
    assert (result.exit_code, result.stdout) == (2, "")
