import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from likecase.cases import Biopsy, Box, Patient
from likecase.errors import UnusableError
from likecase.kinds.chest.rows import read_exams
from likecase.kinds.mammography.rows import read_regions
from likecase.tables.rows import BadRow, read_biopsies

HEADER = "id,patient,image,x,y,width,height,label,mm_per_px_x,mm_per_px_y"
ROW = "007,0042,images/a.png,10.5,20,30.25,40,mass,0.1,0.125"
CLEAN = f"{HEADER}\n{ROW}\n"


def regions(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_regions(tmp_path / "t.csv", labelled=True)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace("10.5", "10,5").replace(".25", ",25").replace("0.1", "0,1"),
        CLEAN.replace("10.5", '"10,5"'),
        CLEAN.replace("/", "\\"),
        f"{HEADER.upper().replace('_', ' ')}\n{ROW.replace('mass', 'Mass')}",
        f"Regions, March\n\n{HEADER}\n\n,,,,\n{ROW}\n,,,,,,,,,\n",
        f"sep=;\n{CLEAN.replace(',', ';')}",
        f"{HEADER},,notes\n{ROW},,seen twice\n{HEADER},,notes\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    (row,) = regions(tmp_path, text)
    assert (row.id, row.patient, row.image, row.label) == ("007", Patient("0042"), tmp_path / "images/a.png", "mass")
    assert (row.box, row.spacing) == (Box(10.5, 20, 30.25, 40), (0.1, 0.125))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("10.5", "ten", "x is 'ten'"),
        ("10.5", "nan", "x is 'nan'"),
        ("10.5", '"1,234"', "thousands or a decimal"),
        ("10.5", "10,5", "more cells than the header"),
        ("30.25", "0", "above 0"),
        ("mass", "cyst", "label is 'cyst', not one of: mass, normal"),
        ("0042", "1.23E+11", "a spreadsheet has rounded"),
        ("images/", "C:\\images\\", "relative to the table"),
        ("0042", "", "patient is empty"),
        ("0.125", "", "mm_per_px_y is empty"),
    ],
)
def test_a_bad_row_is_named_by_line_and_cause_and_the_others_stay(tmp_path, old, new, cause):
    bad, good = regions(tmp_path, f"{HEADER}\n\n{ROW.replace(old, new)}\n{ROW}")
    assert isinstance(bad, BadRow)
    assert str(bad).startswith("line 3: ")
    assert cause in bad.cause
    assert good.id == "007"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("width", "wide"), "no column named width"),
        (CLEAN.replace("mm_per_px_x", "X"), "more than one column named x"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("007", '"007') + ROW, "starts on line 2"),
        ("", "no column named id"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, text, cause):
    with pytest.raises(UnusableError, match=cause):
        regions(tmp_path, text)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.sampled_from('ab1.,;" \n\r\t\0é'), max_size=60))
def test_any_text_under_a_header_gives_rows_or_a_clear_error(tmp_path, text):
    try:
        rows = regions(tmp_path, CLEAN + text)
    except UnusableError as error:
        assert "t.csv" in str(error)
    else:
        assert rows[0].id == "007"


def test_a_report_may_span_lines_and_hold_the_separator(tmp_path):
    (tmp_path / "t.csv").write_text('id,patient,report\n1,a,"One, two.\nThree; ""four""."\n2,b,\n')
    first, second = read_exams(tmp_path / "t.csv")
    assert first.report == 'One, two.\nThree; "four".'
    assert str(second) == "line 4: the row has neither an image nor a report"


@pytest.mark.parametrize("spelling", ["2024-01-31", "20240131", "31.01.2024", "1/31/2024", "31 Jan 2024"])
def test_a_date_is_read_in_any_spelling_that_means_one_day(tmp_path, spelling):
    (tmp_path / "t.csv").write_text(
        f"patient,laterality,pathology,date\n1,Left,Benign,{spelling}\n2,R,benign,01/02/2024"
    )
    good, bad = read_biopsies(tmp_path / "t.csv")
    assert good == Biopsy(Patient("1"), "L", "benign", "20240131")
    assert "year first" in bad.cause


def test_a_normal_region_takes_no_pathology_shape_or_margins(tmp_path):
    rows = (f"{row},malignant,oval,obscured" for row in (ROW, ROW.replace("mass", "normal")))
    found = regions(tmp_path, "\n".join([f"{HEADER},pathology,shape,margins", *rows]))
    assert [(row.pathology, row.shape, row.margins) for row in found] == [("malignant", "oval", "obscured"), ("",) * 3]
