import csv

from sparseface.reporting.page import Page, interval, number


def test_a_table_keeps_numbers_as_numbers_and_text_as_text(tmp_path):
    rows = [["=1+1", interval([-0.5, -1, 0.25])], [r"[a]\input{x} 5% & $_#", number(-0.001)]]
    Page(tmp_path, "page", "title").table(["name", "margin"], rows, "t")
    assert list(csv.reader((tmp_path / "page-t.csv").read_text().splitlines())) == [
        ["name", "margin", "margin low", "margin high"],
        ["'=1+1", "-0.5", "-1.0", "0.25"],
        [rows[1][0], "-0.001", "", ""],
    ]
    assert (tmp_path / "page-t.tex").read_text().splitlines()[4:6] == [
        r"=1+1 & $-$0.50 ($-$1.00 to 0.25) \\",
        r"{[}a{]}\textbackslash{}input\{x\} 5\% \& \$\_\# & 0.00 \\",
    ]
