"""Breast tomosynthesis objects, and drawings on their slices."""

import numpy as np
from pydicom import encaps, uid
from pydicom.pixels import get_encoder

from likecase.demo import objects
from likecase.dicom.attributes import descendants
from tests.support.dicom import changed, code, item


def stored_values(image, place):
    return image.pixels.astype("<u2") * 16 + 100 * place


def volume(study, images, side="L", view="CC", *, image_type="NONE"):
    """A Breast Tomosynthesis image whose frames read back as `images`. Each has its own offset, window and spacing."""
    frames = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=objects._decimals(image.spacing[::-1]), SliceThickness=1)],
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, place])],
            FrameVOILUTSequence=[item(WindowCenter=2040.5 + 100 * place, WindowWidth=4081)],
        )
        for place, image in enumerate(images)
    ]
    shared = item(
        FrameAnatomySequence=[item(FrameLaterality=side, AnatomicRegionSequence=code("SCT:76752008", "Breast"))],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelValueTransformationSequence=[item(RescaleIntercept=0, RescaleSlope=1, RescaleType="US")],
    )
    dataset = objects.header(study, uid.BreastTomosynthesisImageStorage, "MG")
    pixels = np.array([stored_values(image, place) for place, image in enumerate(images)])
    dataset.set_pixel_data(pixels if len(images) > 1 else pixels[0], "MONOCHROME2", 16, generate_instance_uid=False)
    return changed(
        dataset,
        ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS", image_type],
        NumberOfFrames=len(images),
        FrameOfReferenceUID=objects.new_uid(),
        ViewCodeSequence=code(f"SCT:{objects.VIEWS[view].value}"),
        BurnedInAnnotation="NO",
        PresentationLUTShape="IDENTITY",
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
    )


def synthesised(study, image, side="L", view="CC"):
    return volume(study, [image], side, view, image_type="GENERATED_2D")


def compressed(dataset, *, fragments=1, offsets="basic", spoiled=()):
    """The volume in JPEG-LS, with a basic or an extended offset table or none, and with some frames unreadable."""
    encoder = get_encoder(uid.JPEGLSLossless)
    streams = list(encoder.iter_encode(dataset, encoding_plugin="pyjpegls"))
    streams = [b"\xff\xd8" + bytes(60) + b"\xff\xd9" if at in spoiled else one for at, one in enumerate(streams)]
    if offsets == "extended":
        dataset.PixelData, dataset.ExtendedOffsetTable, dataset.ExtendedOffsetTableLengths = (
            encaps.encapsulate_extended(streams)
        )
    else:
        dataset.PixelData = encaps.encapsulate(streams, fragments, has_bot=offsets == "basic")
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.file_meta.TransferSyntaxUID = uid.JPEGLSLossless
    return dataset


def drawing_on(image, frames, box, label=None):
    """A measurement report with a box on some frames, counted from 1, or with None on none in particular."""
    document = objects.drawing(image, [box], label)
    for reference in (one for content in descendants(document) for one in content.get("ReferencedSOPSequence", [])):
        changed(reference, ReferencedFrameNumber=frames)
    return document
