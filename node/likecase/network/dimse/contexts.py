"""Which SOP classes and transfer syntaxes the node takes."""

from collections.abc import Iterable

from pydicom import uid
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.service_class import NonPatientObjectStorageServiceClass as NonPatientServiceClass
from pynetdicom.service_class import ServiceClass, StorageServiceClass, VerificationServiceClass
from pynetdicom.sop_class import uid_to_service_class

from likecase.dicom.syntaxes import DECODABLE

MAX_CONTEXTS = 128
"""PS3.8 9.3.2.2: a context's ID is an odd byte."""

DECODED_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.SegmentationStorage,
)
"""The classes whose pixels may be read. Refusing other syntaxes for these makes the sender convert."""

# The plain ServiceClass stands for a private or unknown class.
_SERVED = (VerificationServiceClass, StorageServiceClass, NonPatientServiceClass, ServiceClass)


def supported_contexts(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    """The node's side of the negotiation, made for one proposal because private classes cannot be listed ahead."""
    offers: dict[uid.UID, dict[str, None]] = {}
    for context in proposed:
        if context.abstract_syntax:
            offers.setdefault(context.abstract_syntax, {}).update(dict.fromkeys(context.transfer_syntax))
    supported = []
    for sop_class, offered in offers.items():
        if uid_to_service_class(sop_class) in _SERVED:
            syntaxes: list[str] = [syntax for syntax in DECODABLE if syntax in offered]
            if sop_class not in DECODED_CLASSES:
                syntaxes += [syntax for syntax in offered if syntax not in DECODABLE]
            supported.append(build_context(sop_class, syntaxes or [uid.ImplicitVRLittleEndian]))
    return supported
