import html
import re

import pytest

from sparseface.reporting.page import Page


@pytest.mark.parametrize(
    "text", ["<script>x</script>", "a|b", "![x](y.png)", "*a* _b_ `c`", "&lt; \\", "[a](javascript:b)"]
)
def test_text_in_a_table_stays_text(text, tmp_path):
    page = Page(tmp_path, "page", text)
    page.table(["name"], [[text]])
    rendered = page.save_html().read_text()
    assert [html.unescape(cell) for cell in re.findall("<(?:td|h1|title)>([^<]*)</", rendered)] == [text] * 3
