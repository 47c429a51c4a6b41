"""A file, however it was saved, gives the clean file's grid or a message with the cause."""

import gzip
import re

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from shelfcast import InputError
from support import config, grid, ordered

KEYS = ["Café, Nord", 'The "Big" one']


def clean(offset="D"):
    dates = pd.date_range("2024-01-01", periods=15, freq=offset)
    rows = [(store, "007", day, 1000.5 + 7 * i) for store in KEYS for i, day in enumerate(dates)]
    return ordered(pd.DataFrame(rows, columns=["store", "item", "date", "units"]))


def text(frame=None, **options):
    return (clean() if frame is None else frame).to_csv(index=False, **options)


def european(frame):
    units = frame["units"].map("{:,.2f}".format).str.translate(str.maketrans(",.", ".,"))
    return text(frame.assign(units=units), sep=";", date_format="%d.%m.%Y")


def assert_reads_as(spark, path, expected, **settings):
    rows, _ = grid(spark, config(horizon=1, history=str(path), **settings))
    rows = rows.dropna().drop(columns="lines").assign(date=lambda f: pd.to_datetime(f["date"]))
    assert_frame_equal(ordered(rows), expected, check_dtype=False)


FORMS = {
    "european": european(clean()).encode(),
    "tabs and month names": text(sep="\t", date_format="%d %b %Y").encode(),
    "mark, line ends, empty rows": ("\ufeff" + text().replace("\n", "\r\n,,,\r\n\r\n")).encode(),
    "mixed line ends": (text()[:90].replace("\n", "\r\n") + text()[90:]).encode(),
    "old Mac line ends": text(lineterminator="\r").encode(),
    "quoted with Windows line ends": text(quoting=1, lineterminator="\r\n").encode(),
    "title rows": ('Sales report\n"By store, daily",,,\n\n' + text()).encode(),
    "spaces after commas": text(quoting=1).replace('","', '", "').encode(),
    "total lines": (text() + "Nord Total,,,45\nGrand Total,,,99\n,,TOTAL,99\n").encode(),
    "separator hint": ("sep=;\n" + text(sep=";", quoting=1)).encode(),
    "odd headers": text(header=[" Store", "ITEM ", "Date", " Units "]).encode(),
    "line breaks": text(clean().assign(note="two\nlines, here")).encode(),
    "offsets": text(date_format="%Y-%m-%dT00:00:00+02:00").encode(),
    "month first with a time": text(date_format="%m/%d/%Y 12:00:00 AM").encode(),
    "currency": text(clean().assign(units=lambda f: f["units"].map("${:,.2f}".format))).encode(),
}


@pytest.mark.core
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_csv(spark, tmp_path, form):
    (tmp_path / "sales [1].csv").write_bytes(FORMS[form])
    assert_reads_as(spark, tmp_path / "sales [1].csv", clean())


@pytest.mark.parametrize(
    ("offset", "form"), [("W-MON", "%G-W%V"), ("MS", "%Y-%m"), ("D", "%Y%m%d")]
)
def test_gzip_with_other_periods(spark, tmp_path, offset, form):
    content = text(clean(offset), date_format=form).encode()
    (tmp_path / "sales.csv.gz").write_bytes(gzip.compress(content))
    assert_reads_as(spark, tmp_path / "sales.csv.gz", clean(offset))


@pytest.mark.parametrize("encoding", ["windows-1252", "UTF-16"])
def test_another_encoding_is_a_setting(spark, tmp_path, encoding):
    (path := tmp_path / "sales.csv").write_bytes(text().encode(encoding))
    with pytest.raises(InputError, match=r"input\.encoding"):
        grid(spark, config(history=str(path)))
    assert_reads_as(spark, path, clean(), encoding=encoding)


def test_excel_with_a_cover_sheet_and_a_title(spark, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "sales.xlsx") as book:
        pd.DataFrame({"About": ["Exported"]}).to_excel(book, sheet_name="Cover")
        clean().to_excel(book, sheet_name="Data", startrow=2, index=False)
        book.sheets["Data"]["A1"] = "Sales"
    assert_reads_as(spark, path, clean())


@pytest.mark.parametrize("dates", ["M8[ns]", "M8[us]"])
@pytest.mark.parametrize("keys", ["category", "string[pyarrow]"])
def test_parquet_with_compact_types(spark, tmp_path, keys, dates):
    rows = clean().assign(units=lambda f: f["units"].abs() // 100 % 200)
    compact = rows.astype({"store": keys, "item": keys, "date": dates, "units": "uint8"})
    compact.to_parquet(tmp_path / "sales.parquet")
    assert_reads_as(spark, tmp_path / "sales.parquet", rows)


def test_parquet_from_pandas_and_delta(spark, tmp_path):
    clean().to_parquet(tmp_path / "sales.parquet")
    assert_reads_as(spark, tmp_path / "sales.parquet", clean())
    frame = spark.createDataFrame(clean().assign(date=lambda f: f["date"].dt.date))
    frame.write.format("delta").save(str(tmp_path / "delta"))
    _, inputs = grid(spark, config(history=str(tmp_path / "delta")))
    frame.write.format("delta").mode("append").save(str(tmp_path / "delta"))
    assert (inputs.sales.version, inputs.sales.rows.count()) == ("Delta version 0", 30)


@pytest.mark.classic
def test_a_catalog_table(spark):
    frame = spark.createDataFrame(clean().assign(date=lambda f: f["date"].dt.date))
    frame.write.format("delta").saveAsTable("default.files_test")
    assert_reads_as(spark, "default.files_test", clean())


def test_wide_tables(spark, tmp_path):
    frame = clean().assign(date=lambda f: f["date"].dt.strftime("%Y-%m-%d"))
    across = frame.pivot(index=["store", "item"], columns="date", values="units")
    across.assign(note="x").to_csv(path := tmp_path / "periods.csv")
    assert_reads_as(spark, path, clean(), wide="periods")
    frame.pivot(index="date", columns="store", values="units").to_csv(
        path := tmp_path / "series.csv"
    )
    rows, _ = grid(spark, config(history=str(path), keys=["store"], wide="series"))
    assert rows.dropna()["units"].tolist() == clean()["units"].tolist()


def test_attribute_tables_never_multiply_sales(spark, tmp_path):
    stores = pd.DataFrame({"Store": KEYS, "region": ["north", "south"]})
    stores.to_csv(path := tmp_path / "stores.csv", index=False)
    settings = config(join=[str(path)], attributes=["region"])
    rows, _ = grid(spark, settings, clean())
    assert rows.groupby("store")["region"].first().to_dict() == dict(
        zip(KEYS, stores["region"], strict=True)
    )
    assert rows["units"].sum() == clean()["units"].sum()
    stores.iloc[[0, 1, 0]].to_csv(path, index=False)
    with pytest.raises(InputError, match="2 rows for store=Café, Nord"):
        grid(spark, settings, clean())


def test_expressions_see_numbers_and_dates_not_text(spark, tmp_path):
    (path := tmp_path / "sales.csv").write_text(european(clean().assign(Price=2)))
    derive, before = {"revenue": "units * Price"}, "date < '2024-01-14' AND units > 0"
    rows, _ = grid(spark, config(history=str(path), target="revenue", derive=derive, filter=before))
    expected = clean().query("date < '2024-01-14'")["units"] * 2
    assert rows["revenue"].dropna().tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (
            text().replace("1007.5", "12 pcs"),
            {},
            "'units' has 2 values that cannot be read as a number, such as '12 pcs'",
        ),
        (text().replace("1007.5", "1,007"), {}, "2 lines with more or fewer fields"),
        (text() + "Nord,Colgate Total,,99\n", {}, "1 row with no value in column 'date'"),
        (
            text().replace("2024-01-05", "2205-01-05", 1),
            {},
            "store=Café, Nord, item=007, date=2205-01-05",
        ),
        (text(), {"target": "unit"}, "no column 'unit'. Did you mean 'units'?"),
        (text(), {"filter": "unitz > 0"}, "input.filter does not work"),
        (text(), {"derive": {"x": "units / 0"}, "target": "x"}, " by zero"),
        ("store,item,date,units\n", {}, "has no rows"),
        ("", {}, "is empty"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(spark, tmp_path, content, settings, message):
    (path := tmp_path / "sales.csv").write_text(content)
    with pytest.raises(InputError, match=re.escape(message)):
        grid(spark, config(history=str(path), **settings))
