"""Files as people save them, and text that must stay text on the way out."""

import csv
import io
import json

import matplotlib.pyplot as plt
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inasmuch import plots, tables
from inasmuch.errors import InasmuchWarning, InputError
from inasmuch.results import Results
from inasmuch.tables import formats

ROWS = [["007", "NA"], ["2", "None"], ["3", 'The café; "it’s fine", she said.']]
READ = [*ROWS[:2], ["3", 'The café; "it\'s fine", she said.']]


def delimited(separator=",", header=("id", "text"), end="\n", rows=ROWS):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows([header, *rows])
    return text.getvalue()


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
            if row and row[0] == 7:
                sheet.cell(sheet.max_row, 1).number_format = "000"
    book.save(data)
    return data.getvalue()


def edited(rows, edit):
    book, data = openpyxl.load_workbook(io.BytesIO(workbook(a=rows))), io.BytesIO()
    edit(book["a"])
    book.save(data)
    return data.getvalue()


def read(path, **options):
    return tables.read(path, ["text"], optional=["id"], lines="text", **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("a.csv", delimited(separator)) for separator in ",;\t|"),
        *(("a.csv", delimited(end=end)) for end in ("\r\n", "\r", "\r\r\n")),
        *(("a.txt", delimited("\t").encode(code)) for code in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        ("a.csv", delimited(header=(" ID", "Text "))),
        ("a.csv", "sep=;\n" + delimited(";")),
        ("a.csv", "My items, version 2\n\n" + delimited().replace("None\n", "None\n,\n\n") + ",\n"),
        ("a.csv", delimited().replace("\n", ",,\n")),
        (
            "a.jsonl",
            '{"ID": "007", "text": "NA"}\n\n{"ID": 2, "text": "None"}\n' + json.dumps({"ID": 3, "text": ROWS[2][1]}),
        ),
        (
            "a.xlsx",
            workbook(notes=[["about"]], items=[["Title"], [], ["Id", "TEXT"], [7, "NA"], [2.0, "None"], ROWS[2]]),
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_every_form_gives_the_clean_table(write, name, content):
    table = read(write(content, name))
    assert (list(table.columns), table.to_numpy().tolist()) == (["id", "text"], READ)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("it’s", "mac_roman"),
        ("café", "mac_roman"),
        ("café", "cp850"),
        ("привет", "cp1251"),
        ("她买了蘑菇", "gbk"),
        ("mały", "cp1250"),
        ("café", "cp1252"),
        ("Miloš Košice", "cp1252"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_another_encoding_stops_until_it_is_named_and_spares_a_unicode_file(write, text, code):
    path, expected = write(f"text\n{text}\n".encode(code)), [text.replace("’", "'")]
    with pytest.raises(InputError, match=r"line 2.*CSV UTF-8.*--encoding"):
        read(path)
    assert list(read(path, encoding=code)["text"]) == expected
    for unicode in ("utf-8", "utf-16"):
        assert list(read(write(f"text\n{text}\n".encode(unicode)), encoding="mac_roman")["text"]) == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["Nora locked the door.", "The kettle was still warm.", "You can call, text, or write.", "When it rained, go."],
        ["You can call, text, or write.", "Red, white, and blue."],
        ["Nora", "read", "the", "text", "twice", "today."],
        ["Send it by", "text", "or by post"],
    ],
)
def test_a_line_of_plain_text_is_not_taken_for_a_header(write, lines):
    assert list(read(write("\n".join(lines), "a.txt"))["text"]) == lines


@pytest.mark.parametrize(
    ("name", "content", "texts", "notice"),
    [
        ("a.tsv", 'id\ttext\n1\t"Wait\n2\tfor\n3\tme,"\n4\tNora\n', ['"Wait', "for", 'me,"', "Nora"], None),
        ("a.tsv", 'text\n"Wait\nfor\nme,"\n', ['"Wait', "for", 'me,"'], None),
        ("a.tsv", 'text\n"Go," he said.\nShe left.\n', ['"Go," he said.', "She left."], None),
        ("a.tsv", 'id\ttext\n1\t"Go"\n2\tnow."\n', ['"Go"', 'now."'], None),
        ("a.tsv", 'id\ttext\n1\t"One line,\nand two"\n', ["One line,\nand two"], None),
        ("a.tsv", '"id"\t"text"\n1\t"He said \\"no\\" twice."\n', ['He said "no" twice.'], None),
        ("a.csv", 'id, text\n1, The cat sat.\n2, "Well, no."\n', ["The cat sat.", "Well, no."], None),
        ("a.csv", '"A long\nheading",text\n1,a\n', ["a"], None),
        (
            "a.csv",
            'Date,text\nDate,Go on\n"{""ImportId"":""date""}",x\n2024,The cat sat.\n',
            ["The cat sat."],
            "Row 2, 3",
        ),
        ("a.txt", '"id" "text"\n"1" 1 "The cat sat."\n', ["The cat sat."], None),
        ("a.tsv", '"id"\t"text"\n"1"\t1\t"The cat sat."\n', ["The cat sat."], None),
        ("a.tsv", 'id\ttext\n1\t"Go, now"\n2\tnow\n', ["Go, now", "now"], None),
        ("a.csv", "ids,text\n1,a\n", ["a"], "`ids` is not used"),
        ("a.txt", "id,text\n1,The cat sat.\n", ["The cat sat."], None),
        ("a.xlsx", workbook(a=[["text", "note"], ["a", " b"], ["c"]]), ["a", "c"], None),
        ("a.jsonl", '{"text": "a", "tokens": ["a"]}', ["a"], None),
        ("a.xlsx", edited([["id", "text"], [1, "a"], [2]], lambda s: s.merge_cells("B2:B3")), ["a", "a"], None),
        ("a.xlsx", workbook(a=[["text"], ["One._x000D_\nTwo."]]), ["One.\nTwo."], None),
        ("a.xlsx", workbook(a=[["text", "freq"], ["a", "#N/A"], ["b", "=1+1"]]), ["a", "b"], None),
        ("a.xlsx", edited([["text"], ["a"]], lambda s: setattr(s["XFD1048576"], "number_format", "0%")), ["a"], None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_files_from_other_programs_are_read_with_a_notice_of_any_doubt(write, recwarn, name, content, texts, notice):
    assert list(read(write(content, name))["text"]) == texts
    notices = [str(found.message) for found in recwarn if found.category is InasmuchWarning]
    assert [notice in message for message in notices] == [True] * bool(notice)


@pytest.mark.parametrize("column", ["item", "frame", "participant", "start"])
def test_a_misspelt_column_that_would_change_the_numbers_stops(write, column):
    with pytest.raises(InputError, match=f"is the column `{column}s` meant as `{column}`"):
        tables.read(write(f"text,{column}s\nGo.,1\n"), ["text"], optional=[column])


def test_quotes_settles_both_readings(write):
    path = write('id\ttext\n1\t"a\n2\tb"\n3\t"c"\n', "a.tsv")
    assert list(read(path, quotes="csv", markup="literal")["text"]) == ["a\n2\tb", "c"]
    assert list(read(path, quotes="literal")["text"]) == ['"a', 'b"', '"c"']


def test_the_row_limit_counts_items(write, monkeypatch):
    monkeypatch.setattr(formats, "MAX_ROWS", 100)
    assert len(read(write("text\n" + "a\n\n" * 100))) == 100
    with pytest.raises(InputError, match="more than 100 rows"):
        read(write("text\n" + "a\n" * 101))


def test_numbers_as_people_write_them():
    def numbers(*cells):
        return tables.numbers.plain(pd.DataFrame({"rt": cells}), "rt").fillna(-1).tolist()

    assert numbers("312,5", " 7 ", "NA", "", "#N/A", "−2", "1,250") == [312.5, 7, -1, -1, -1, -2, 1.25]
    for cells, message in [(("1,250", "980"), "thousands"), (("3", "fast"), "row 1: `rt` is not a number")]:
        with pytest.raises(InputError, match=message):
            numbers(*cells)


def test_one_column_plain_text_and_unquoted_tabs(write):
    lines = ['"Go," she said; he went.', "NA"]
    assert list(read(write("\n".join(lines), "a.txt"))["text"]) == lines
    assert list(read(write("text\nOne, two; three"))["text"]) == ["One, two; three"]
    assert list(read(write(f"id\ttext\n1\t{lines[0]}\n", "a.tsv"))["text"]) == lines[:1]


def test_rows_are_numbered_as_a_spreadsheet_shows_them(write):
    assert list(read(write('Title\n\nid,text\n1,"a\nb"\n\n2,c\n')).index) == [4, 6]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "It is empty"),
        ("a.xlsx", edited([["text"], [0.5]], lambda s: setattr(s["A2"], "number_format", "0%")), "as 0%"),
        ("a.xlsx", edited([["text", "id"], ["a"]], lambda s: s.merge_cells("A2:B2")), "merged across"),
        ("a.csv", "id,text,note\n1,Well, no.\n", "may be cut short"),
        ("a.tsv", 'id\ttext\n1\t"Go"\n2\tnow\n', "--quotes literal"),
        ("a.csv", "id,text\n", "no rows under the header"),
        ("a.csv", "id,sentence\n1,a\n", "no header row with `text`. Its first row has: id, sentence"),
        ("a.csv", "id,text\n1,Yes, it is\n", "row 2: more cells"),
        ("a.csv", 'id,text\n1,"open\n2,b\n', "row 2: a quotation mark"),
        ("a.tsv", 'id\ttext\n1\t"a ""b"""\n2\t"open\n', "a quotation mark"),
        ("a.csv", "id,text,note\n1,Well, the cat sat.\n2,A dog ran.\n", "row 2: `text` may be cut short"),
        ("a.csv", "item,word\n1,The\n1,text\n1,ends\n", "no header row .*--text"),
        ("a.json", '{"id":{"0":1},"text":{"0":"The cat sat."}}', "orient='records'"),
        ("a.jsonl", '{"id":1,"text":["The","cat"]}', "row 1: `text` holds a JSON list"),
        ("a.jsonl", '{"text":"cut \\ud83d"}', "row 1: half of a character"),
        ("a.xlsx", workbook(a=[["text"], ["#N/A"]]), "cell A2 holds a formula"),
        ("a.csv", "text,Text\na,b\n", "appears twice"),
        ("a.csv", "id,text\n1,a\nid,text\n", "row 3: repeats the header"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "row 2: not valid JSON"),
        ("a.xlsx", workbook(a=[["text"], ["x"]], b=[["text"], ["y"]]), r"a\.xlsx#a"),
        ("a.xlsx", workbook(a=[["text"], ["=1+1"]]), "cell A2 holds a formula"),
        ("a.xlsx", workbook(a=[["text"]])[:900], "not a readable .xlsx"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "an old .xls"),
        ("a.csv", "text\n" + "x" * 1_000_001, "row 2: a cell has over"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_ambiguous_or_broken_files_name_the_cause(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content, name))


def test_a_sheet_can_be_named_and_a_huge_file_is_refused(write):
    path = write(workbook(a=[["text"], ["x"]], b=[["text"], ["y"]]), "a.xlsx")
    assert list(read(f"{path}#b")["text"]) == ["y"]
    with path.open("wb") as file:
        file.truncate(formats.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 200 MB"):
        read(path)


@given(
    st.lists(st.text("ab ,;|\t\"'\né蘑", min_size=1).filter(str.strip), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_separator(tmp_path_factory, texts, separator):
    path, rows = tmp_path_factory.getbasetemp() / "any.csv", [[str(n), text] for n, text in enumerate(texts)]
    path.write_text(delimited(separator, rows=rows), "utf-8")
    assert read(path, quotes="csv" if separator == "\t" else None, texts=[]).to_numpy().tolist() == rows


def test_text_stays_text_in_every_output(tmp_path, monkeypatch):
    shown, text = [], "=A1 & $x_{$ <b>100%</b>"
    monkeypatch.setattr("inasmuch.results.outputs.display", lambda markup, **_: shown.append(markup))
    results, table = Results("test", tmp_path), pd.DataFrame({"name": [text], "accuracy": [0.5]})
    results.table("../up", table, text)
    results.sheet("sheet", table)
    results.figure("figure", plots.points(table, "name", hue="name"), table, text)
    assert tables.read(tmp_path / "up.csv", ["name"])["name"].item() == text
    assert (tmp_path / "up.tex").read_text().count(r"=A1 \& \$x\_\{\$ \textless{}b\textgreater{}100\%") == 2
    assert "<b>" not in shown[0].data
    cell = openpyxl.load_workbook(tmp_path / "sheet.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == (text, "s")
    assert pd.read_csv(tmp_path / "sheet.csv")["name"][0] == "'" + text
    assert (tmp_path / "figure.pdf").stat().st_size > 1000
    assert not plt.get_fignums()
    tokens = pd.DataFrame({"item": [0], "token": [text], "start": [0], "end": [5], "surprisal": [6.0]})
    assert "&lt;b&gt;" in plots.highlight(tokens).data
    assert not (tmp_path / "provenance.json").exists()
