from contextlib import contextmanager
from datetime import date

import pytest
from pydicom import uid
from pydicom.uid import generate_uid

from likecase.cases import Origin
from likecase.errors import PeerError, UnusableError
from likecase.network.archive import open_archive
from likecase.network.sender import echo, send
from tests.support.network import FolderSpool, network_settings, receiving, saved, small_object
from tests.support.peers import HOST, free_port, orthanc

DAY = date(2024, 5, 6)
WAYS = ["move", "get", "dicomweb"]


def study(number, time, day="20240506", modality="CT"):
    return small_object(PatientID=f"PAT-{number:04}", StudyDate=day, StudyTime=time, Modality=modality)


class Hospital:
    """Seven CT studies on one day, two of them without a time and last in line, and one study of several series."""

    def __init__(self, pacs, node_port, folder):
        self.pacs, self.node_port = pacs, node_port
        times = ["080000", "080000", "115959.5", "1200", "235959", "", ""]
        self.day = [study(number, time) for number, time in enumerate(times)]
        self.study_uid, series_uid = generate_uid(), generate_uid()
        mixed = {"StudyInstanceUID": self.study_uid, "StudyDate": "20240507"}
        self.slices = [small_object(SeriesInstanceUID=series_uid, **mixed) for _ in range(5)]
        self.slices[0].compress(uid.RLELossless, generate_instance_uid=False)
        self.others = [
            small_object(uid.DigitalMammographyXRayImageStorageForPresentation, Modality="MG", **mixed),
            small_object(uid.UltrasoundImageStorage, Modality="US", **mixed),
            small_object(uid.MRImageStorage, Modality="MR", **mixed),
        ]
        for path in saved(folder, study(90, "090000", modality="MR"), *self.day, *self.slices, *self.others):
            pacs.upload(path)

    def settings(self, way, **peer):
        address = {"dicomweb_url": self.pacs.dicomweb_url} if way == "dicomweb" else {"port": self.pacs.port}
        peer = {"ae_title": "ORTHANC", "fetch": way, "username": "node", "password": "sésame", **address, **peer}
        return network_settings(peer, node={"host": HOST, "port": self.node_port})

    @contextmanager
    def archive(self, way, spool):
        settings = self.settings(way)
        with receiving(settings, spool):
            yield open_archive(settings, settings.peers[0], spool)


def hospital_with(program, folder, **configuration):
    port = free_port()
    users = {"RegisteredUsers": {"admin": "admin", "node": "sésame"}, "AuthenticationEnabled": True}
    with orthanc(program, folder, {"LIKECASE": port}, **users, **configuration) as pacs:
        yield Hospital(pacs, port, folder / "files")


@pytest.fixture(scope="module")
def hospital(program, tmp_path_factory):
    yield from hospital_with(program, tmp_path_factory.mktemp("orthanc"))


@pytest.fixture(scope="module")
def capped(program, tmp_path_factory):
    yield from hospital_with(program, tmp_path_factory.mktemp("capped"), LimitFindResults=3, LimitFindInstances=2)


def uids(datasets):
    return sorted(dataset.SOPInstanceUID for dataset in datasets)


@pytest.mark.parametrize("way", ["move", "dicomweb"])
@pytest.mark.parametrize("site", ["hospital", "capped"])
def test_a_days_studies_are_all_found_even_without_a_time_and_past_a_cap(request, site, way, spool):
    hospital = request.getfixturevalue(site)
    with hospital.archive(way, spool) as archive:
        assert archive.studies(DAY, "CT") == sorted(dataset.StudyInstanceUID for dataset in hospital.day)
        assert archive.studies(date(2024, 5, 7), "MG") == [hospital.study_uid]
        assert archive.studies(DAY, "MG") == []


@pytest.mark.parametrize("way", WAYS)
def test_only_the_series_of_the_wanted_modalities_are_fetched(hospital, way, spool):
    with hospital.archive(way, spool) as archive:
        assert archive.fetch_study(hospital.study_uid, {"CT", "US"}) == 6
    wanted = {dataset.SOPInstanceUID: dataset for dataset in [*hospital.slices, hospital.others[1]]}
    assert spool.uids == sorted(wanted)
    assert all((got.pixel_array == wanted[got.SOPInstanceUID].pixel_array).all() for got in spool.datasets)
    assert {origin for _, _, origin in spool.kept} == {Origin("ORTHANC", asks=False)}


@pytest.mark.parametrize("way", WAYS)
def test_a_series_hidden_by_the_cap_is_still_fetched(capped, way, spool):
    with capped.archive(way, spool) as archive:
        archive.fetch_study(capped.study_uid, {"CT", "MG", "US", "MR"})
    assert spool.uids == uids(capped.slices + capped.others)


@pytest.mark.parametrize("way", WAYS)
def test_instances_are_found_without_their_series_and_absent_ones_are_left_out(hospital, way, spool):
    wanted = uids([*hospital.slices[:2], hospital.others[0]])
    with hospital.archive(way, spool) as archive:
        assert archive.fetch_instances(hospital.study_uid, [*wanted, "1.2.3"]) == 3
        assert archive.fetch_instances(hospital.study_uid, ["1.2.3"], "1.2.4") == 0
        assert archive.fetch_instances(hospital.study_uid, []) == 0
        assert archive.fetch_instances("1.2.5", wanted) == archive.fetch_study("1.2.5", {"CT"}) == 0
    assert spool.uids == wanted


@pytest.mark.parametrize("way", WAYS)
def test_more_instances_than_the_cap_are_fetched(capped, way, spool):
    wanted = uids(capped.slices[:4])
    with capped.archive(way, spool) as archive:
        assert archive.fetch_instances(capped.study_uid, wanted, capped.slices[0].SeriesInstanceUID) == 4
    assert spool.uids == wanted


@pytest.mark.parametrize("way", WAYS)
def test_a_fetch_into_a_full_disk_is_an_error(hospital, way, spool):
    spool.room = False
    with hospital.archive(way, spool) as archive, pytest.raises(PeerError):
        archive.fetch_study(hospital.study_uid, {"CT"})
    assert not spool.kept and not spool.partials


@pytest.mark.parametrize("way", WAYS)
def test_a_fetch_that_fails_in_part_is_an_error(hospital, way, tmp_path):
    class Filling(FolderSpool):
        def has_room(self, size=0):
            return len(self.kept) < 2

    with hospital.archive(way, Filling(tmp_path)) as archive, pytest.raises(PeerError):
        archive.fetch_study(hospital.study_uid, {"CT"})


def test_a_move_to_a_node_that_is_not_listening_says_what_to_check(hospital, spool):
    settings = hospital.settings("move")
    with pytest.raises(PeerError, match="Register LIKECASE there"):
        open_archive(settings, settings.peers[0], spool).fetch_study(hospital.study_uid, {"CT"})


@pytest.mark.parametrize("bad", ["", "*", "../../tools/reset", "1.2\\1.3", "1.2?x=1", "1..2", "1.2\n", "1" * 65, "١.٢"])
def test_a_malformed_uid_never_enters_a_query(bad, spool):
    settings = network_settings({"port": free_port()})
    archive = open_archive(settings, settings.peers[0], spool)
    for call in (
        lambda: archive.fetch_study(bad, {"CT"}),
        lambda: archive.fetch_instances(bad, ["1.2"]),
        lambda: archive.fetch_instances("1.2", [bad]),
        lambda: archive.fetch_instances("1.2", ["1.2"], bad or " "),
        lambda: archive.studies(DAY, bad),
    ):
        with pytest.raises(UnusableError):
            call()


@pytest.mark.parametrize("peer", [{"fetch": "none", "port": 104}, {}])
def test_a_peer_that_cannot_be_fetched_from_is_named(peer, spool):
    settings = network_settings(peer)
    with pytest.raises(PeerError, match="fetched from PACS"):
        open_archive(settings, settings.peers[0], spool)


def test_a_peer_with_only_a_url_is_sent_to_by_stow_and_a_refused_object_does_not_stop_the_rest(hospital, tmp_path):
    settings = hospital.settings("dicomweb")
    bad, good = small_object(), small_object(side=1024)
    del bad.StudyInstanceUID
    paths, sent = saved(tmp_path, bad, good), []
    echo(settings, settings.peers[0])
    with pytest.raises(PeerError, match="refused 1 of 2"):
        sent.extend(send(settings, settings.peers[0], paths))
    assert sent == paths[1:]
    assert hospital.pacs.rest("POST", "/tools/lookup", data=good.SOPInstanceUID).json()


def test_a_wrong_password_is_named(hospital):
    settings = hospital.settings("dicomweb", password="wrong")
    with pytest.raises(PeerError, match=r"401\. Check username and password"):
        echo(settings, settings.peers[0])
