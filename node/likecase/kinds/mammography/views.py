"""Which of a study's images stand for its views, and which slice of a volume a drawing is on."""

from collections.abc import Sequence

from likecase.cases import Drawing, Instance
from likecase.errors import UnusableError
from likecase.kinds.answering import SearchRequest
from likecase.storage.instances import StoredInstance

_SIDES = {"L": "Left", "R": "Right", "": ""}


def one_of_each_view(images: Sequence[StoredInstance]) -> list[StoredInstance]:
    """The 2-D images without those that repeat another's view.

    A FOR PROCESSING image yields to its FOR PRESENTATION twin, and a synthesised view to an exposed one. Some units
    store each synthesised view twice, in two classes.
    """
    presented = [image.instance for image in images if not image.instance.for_processing]
    views = {_view(twin) for twin in presented}
    exposed = {(_view(twin), twin.view_modifiers) for twin in presented if not twin.image_type}
    derived_from = {uid for twin in presented for uid in twin.references}
    chosen: dict[object, StoredInstance] = {}
    for image in images:
        one = image.instance
        if one.for_processing and (one.uid in derived_from or _view(one) in views):
            continue
        if not (one.image_type and one.laterality and one.view):
            chosen[image.key] = image
        elif (_view(one), one.view_modifiers) not in exposed:
            chosen.setdefault((_view(one), one.view_modifiers, one.size, one.created), image)
    return list(chosen.values())


def views_to_search(request: SearchRequest) -> list[StoredInstance]:
    """The 2-D images of a whole study's request, where a held one stands in for a volume of its view.

    The volumes that are left without one get a note, and count as images that could not be searched.
    """
    sent, volumes = request.of_kind("mammogram"), [one.instance for one in request.of_kind("tomosynthesis")]
    lacking = set(map(_view, volumes)) - {_view(one.instance) for one in sent}
    held = [one for one in request.others if one.instance.kind == "mammogram" and _view(one.instance) in lacking]
    lacking -= {_view(one.instance) for one in held}
    if left := [volume for volume in volumes if _view(volume) in lacking]:
        request.examined |= {volume.uid: False for volume in left}
        names = ", ".join(sorted({_name(volume) or "A view" for volume in left}))
        request.notes.append(
            f"Not searched: {names}, for which only tomosynthesis slices came. Send the study's 2-D or synthesised "
            "views, or draw on a slice and send the drawing."
        )
    return one_of_each_view([*sent, *held])


def frame_drawn_on(image: Instance, drawing: Drawing) -> int:
    """The frame that a drawing is on, counted from 0. Raises UnusableError unless it names one of a volume's."""
    if image.frames == 1:
        return 0
    if not drawing.names_frame:
        raise UnusableError("it does not say which slice of the volume it is on")
    if 0 < image.frames <= drawing.frame:
        raise UnusableError(f"it is on slice {drawing.frame + 1}, and the volume has {image.frames}")
    return drawing.frame


def place_in_words(image: Instance, frame: int) -> str:
    """Such as "Left MLO", "Left MLO synthesised" or "Left MLO slice 12"."""
    which = f"slice {frame + 1}" if image.frames != 1 else image.image_type
    return f"{_name(image)} {which}".strip()


def _name(image: Instance) -> str:
    return f"{_SIDES[image.laterality]} {image.view}".strip()


def _view(image: Instance) -> tuple[str, str, str]:
    return image.study_uid, image.laterality, image.view
