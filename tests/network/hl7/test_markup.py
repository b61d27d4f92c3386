from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likecase.errors import UnusableError
from likecase.network.hl7.markup import plain_text
from tests.support.hl7 import PID, obr, obx, report_of

PLAIN = "History:\nCough & mass?\nFindings:\nNódulo of <5 mm."
RTF = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\f0{\b History:}\par Cough & mass?\par{\b Findings:}\par N\'f3dulo of <5 mm.}"


@pytest.mark.parametrize(
    "sent",
    [
        "<html><head><title>Mass</title><style>p {}</style></head><body><h2>History:</h2><p>Cough &amp; mass?</p>"
        "<h2>Findings:</h2><p>N&oacute;dulo of &lt;5&nbsp;mm.</p><!-- mass --></body></html>",
        "<B>History:</B><BR>Cough & mass?<br/><b>Findings:</b><br />Nódulo of <5 mm.",
        "<b>History:</b>~Cough & mass?~<b>Findings:</b>~Nódulo of <del>50 mm</del> <5 mm.",
        "<div>History:</div>~  <div>Cough & mass?</div>~<ul><li>Findings:<li>Nód<i>ulo</i> of <5 mm.</ul>",
        "<?xml version='1.0'?><Report><History>Cough &amp; mass?</History><Empty/><Note></Note>"
        "<Findings><![CDATA[Nódulo of <5 mm.]]></Findings></Report>",
        "&lt;p&gt;History:&lt;br&gt;Cough &amp;amp; mass?&lt;br&gt;Findings:&lt;br&gt;Nódulo of &amp;lt;5 mm.",
        "History:~Cough &amp; mass?~Findings:~N&#243;dulo of &lt;5 mm.",
        "## History:~Cough & mass?~**Findings:**~Nódulo of <5 mm.",
        RTF,
        RTF.replace("\\", "\\E\\"),
    ],
)
def test_markup_reads_as_the_plain_text(sent):
    assert report_of(PID, obr(), obx(sent, kind="FT")).text == PLAIN


def test_a_tables_row_is_a_name_and_its_value():
    rows = "<tr><th>History:</th><td>Cough</td></tr>\n<tr>\n<td>Effusion</td> <td>no</td></tr>"
    assert plain_text(f"<table>{rows}</table>") == "History: Cough\nEffusion: no"


@pytest.mark.parametrize("text", ["a <5 mm and b >3 mm", "<no change> R&D; 2**3", "#1: mass\n\n  #2: cyst", "<P wave"])
def test_plain_text_is_left_alone(text):
    assert plain_text(text) == text


def test_words_in_angle_brackets_outlast_the_tags_around_them():
    assert plain_text("<p>Mass: <not seen></p>") == "Mass: <not seen>"


pieces = [
    "<p>",
    "</p>",
    "<td>",
    "<![",
    "<!",
    "</x>",
    "<x>",
    "&#",
    "9" * 5000,
    "{\\rtf1",
    "}",
    "\\u",
    "\\uc",
    "\\'81",
    "55357 ",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(pieces) | st.text("a<>;/ \n", max_size=3), max_size=8))
def test_damaged_markup_is_read_or_unusable(parts):
    with suppress(UnusableError):
        assert plain_text("".join(parts)).encode().decode() == plain_text("".join(parts))
