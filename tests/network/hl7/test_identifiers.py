import pytest

from likecase.cases import Patient
from likecase.errors import UnusableError
from likecase.network.hl7.messages import read_message
from likecase.settings import Hl7Settings
from tests.support.hl7 import message, obr, obx, report_of
from tests.support.peers import HOST


@pytest.mark.parametrize(
    ("identifiers", "issuer", "patient"),
    [
        ("007", "", Patient("007")),
        ("007", "SITE", Patient("007", "SITE")),
        ("007^^^&1.2.3&ISO", "", Patient("007", "1.2.3")),
        ("999^^^STATE^SS~007^^^GENERAL^MR", "", Patient("007", "GENERAL")),
        ("1^^^OTHER^MR~007^^^SITE", "SITE", Patient("007", "SITE")),
        ("E9^^^MPI^PI~007^^^H^MR", "", Patient("007", "H")),
        ("999^^^^SS~007", "", Patient("007")),
        ("V1^^^SITE^VN~007^^^SITE^MR", "SITE", Patient("007", "SITE")),
        ("1^^^OTHER^MR~007", "SITE", Patient("007", "SITE")),
        ("1^^^OTHER^MR~007^^^H&1.2.3&ISO^PI", "1.2.3", Patient("007", "1.2.3")),
        ("1^^^H^MR~007^^^NHS^NH", "NHS", Patient("007", "NHS")),
    ],
)
def test_the_patient_is_chosen_from_the_repetitions_of_pid_3(identifiers, issuer, patient):
    settings = Hl7Settings(hosts=(HOST,), issuer=issuer)
    assert report_of(f"PID|||{identifiers}", obr(), obx("Text."), settings=settings).patient == patient


def merges(*segments, kind="ADT^A40", issuer=""):
    """Each merge as "prior@issuer>surviving@issuer"."""
    events = read_message(message(*segments, kind=kind), Hl7Settings(hosts=(HOST,), issuer=issuer))
    return [">".join(f"{one.id}@{one.issuer}" for one in (event.prior, event.surviving)) for event in events]


@pytest.mark.parametrize("trigger", ["A18", "A30", "A34", "A36", "A39", "A40", "A46", "A47", "A48"])
def test_every_merge_and_change_event_is_applied(trigger):
    segments = [f"EVN|{trigger}", "PID|||NEW^^^H", "PD1|", "MRG|OLD^^^H", "PV1||O"]
    assert merges(*segments, kind=f"ADT^{trigger}") == merges(*segments, kind="ADT") == ["OLD@H>NEW@H"]


@pytest.mark.parametrize("trigger", ["A24", "A37", "A43", "A44", "A45", "A35", "A41", "A42", "A49", "A50", "A08"])
def test_links_moves_and_changes_to_accounts_join_nobody(trigger):
    segments = [f"EVN|{trigger}", "PID|||ANNA^^^H", "MRG|BERTA^^^H||ACCOUNT1"]
    assert merges(*segments, kind=f"ADT^{trigger}") == merges(*segments, kind="ADT") == []


@pytest.mark.parametrize(
    ("current", "prior", "expected"),
    [
        ("E9^^^MPI^PI~NEW^^^H^MR", "OLD^^^H^MR", ["OLD@H>NEW@H"]),
        ("E9^^^MPI^PI~NEW^^^H^MR", "E8^^^MPI^PI", ["E8@MPI>E9@MPI"]),
        ("E9^^^MPI^PI~NEW^^^H^MR", "OLD^^^H^MR~E8^^^MPI^PI", ["OLD@H>NEW@H", "E8@MPI>E9@MPI"]),
        ("E9^^^MPI^PI~NEW^^^H^MR", "E9^^^MPI^PI~OLD^^^H^MR", ["OLD@H>NEW@H"]),
        ("E9^^^MPI^PI~SAME^^^H^MR", "E8^^^MPI^PI~SAME^^^H^MR", ["E8@MPI>E9@MPI"]),
        ("E9^^^MPI^PI~NEW^^^H^MR", "OLD", ["OLD@H>NEW@H"]),
        ("E9^^^MPI~NEW^^^H", "OLD^^^H^MR", ["OLD@H>NEW@H"]),
        ("A2^^^A^MR~B2^^^B^MR", "B1^^^B^MR", ["B1@B>B2@B"]),
        ("A2^^^A^MR~B2^^^B^MR", "B1^^^B", ["B1@B>B2@B"]),
        ("NEW^^^H^MR", "OLD1^^^H^MR~OLD2^^^H^MR", ["OLD1@H>NEW@H", "OLD2@H>NEW@H"]),
        ("OLD^^^H^MR~NEW^^^H^MR", "OLD^^^H^MR", ["OLD@H>NEW@H"]),
        ("NEW^^^H^MR", "T7^^^ER^MRT", ["T7@ER>NEW@H"]),
        ("0042^^^B^MR", "0042^^^A^MR", ["0042@A>0042@B"]),
        ("NEW^^^H&1.2&ISO", "OLD^^^&1.2&ISO", ["OLD@H>NEW@H"]),
        ("NEW", "OLD^^^H", ["OLD@H>NEW@H"]),
        ("222^^^^NI", "111^^^^NI", ["111@>222@"]),
        ("SAME^^^H^MR~222^^^^SS", "111^^^^SS", []),
        ("SAME^^^H^MR", "V1^^^H^VN", []),
        ("NEW^^^H^MR~222^^^SSA^SS", "OLD^^^H^MR~111^^^SSA^SS", ["OLD@H>NEW@H"]),
        ("SAME^^^H^MR", "SAME^^^H^MR", []),
    ],
)
def test_a_prior_id_goes_to_the_current_one_of_its_type_and_authority(current, prior, expected):
    assert merges(f"PID|||{current}", f"MRG|{prior}") == expected


def test_several_pairs_give_their_merges_in_order():
    pairs = ["PID|||B", "MRG|A", "PID|||B", "MRG|A||ACCOUNT2", "PID|||C", "MRG|B"]
    assert merges(*pairs, issuer="H") == ["A@H>B@H", "B@H>C@H"]


@pytest.mark.parametrize(
    ("pid", "mrg", "expected"),
    [
        ("PID||NEW", "MRG||||OLD", ["OLD@>NEW@"]),
        ("PID||NEW|NEW", "MRG||||OLD", ["OLD@>NEW@"]),
        ("PID|||NEW", "MRG||||OLD", ["OLD@>NEW@"]),
        ("PID||||NEW", "MRG||OLD", ["OLD@>NEW@"]),
        ("PID||E2^^^MPI|M5^^^H", "MRG|M5^^^H|||E1^^^MPI", ["E1@MPI>E2@MPI"]),
        ("PID||1002|M5", "MRG|M5|||1001", []),
    ],
)
def test_the_external_and_alternate_ids_of_older_versions_change_unless_they_could_be_anothers_number(
    pid, mrg, expected
):
    assert merges(pid, mrg, kind="ADT^A46") == expected


@pytest.mark.parametrize("segments", [["PID|||A", "MRG|"], ["MRG|A", "PID|||B"], ["PID|||A", "MRG|B", "PID|||C"]])
def test_a_change_without_both_ids_is_refused(segments):
    with pytest.raises(UnusableError, match="MRG"):
        merges(*segments, kind="ADT^A47")
