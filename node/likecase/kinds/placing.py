"""Received objects as the kinds see them: with every drawing in the pixels of its image."""

from collections.abc import Sequence
from dataclasses import replace

from likecase.dicom.reading.placing import needs_placing, with_drawings_placed
from likecase.storage.instances import StoredInstance, withdrawn


def placed(
    stored: Sequence[StoredInstance], hers: Sequence[StoredInstance], *, complete: bool = True
) -> list[StoredInstance]:
    """The objects with their drawings placed among the patient's sound ones, as `with_drawings_placed` does."""
    gone = withdrawn(hers)
    others = [one.instance for one in hers if not one.failed and one.instance.uid not in gone]
    return [
        replace(one, instance=with_drawings_placed(one.instance, others, complete=complete))
        if needs_placing(one.instance)
        else one
        for one in stored
    ]
