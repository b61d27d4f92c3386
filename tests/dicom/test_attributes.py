import pytest

from likecase.cases import Code
from likecase.dicom.attributes import code_of
from tests.support.dicom import item


@pytest.mark.parametrize(("value", "read"), [("R-10242", ("399162004", "SCT")), ("unknown", ("unknown", "SRT"))])
def test_a_retired_snomed_code_becomes_its_successor(value, read):
    assert code_of(item(CodeValue=value, CodingSchemeDesignator="SRT", CodeMeaning="CC")) == Code(*read, "CC")
