from nearkin._util.html import html_table


def test_the_first_row_is_the_heading_and_every_cell_stays_text():
    assert html_table([["<b>"], ["a & $1"]]) == (
        "<table><thead><tr><th>&lt;b&gt;</th></tr></thead>"
        "<tbody><tr><td>a &amp; <span>$</span>1</td></tr></tbody></table>"
    )
