"""Which SOP classes and transfer syntaxes the node takes."""

from collections.abc import Sequence
from functools import lru_cache

from pydicom import uid
from pynetdicom.service_class import NonPatientObjectStorageServiceClass as NonPatientServiceClass
from pynetdicom.service_class import ServiceClass, StorageServiceClass, VerificationServiceClass
from pynetdicom.sop_class import uid_to_service_class

from likecase.dicom.syntaxes import DECODABLE

MAX_CONTEXTS = 128
"""PS3.8 9.3.2.2: a context's ID is an odd byte."""

DECODED_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.BreastTomosynthesisImageStorage,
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


@lru_cache(maxsize=1024)
def is_served(sop_class: str) -> bool:
    """Whether the node takes a SOP class: verification, and all that can be stored."""
    return uid_to_service_class(sop_class) in _SERVED


def chosen_syntax(sop_class: str, offered: Sequence[str]) -> str | None:
    """The transfer syntax that the node prefers among those offered for a class, or None if it takes none."""
    usable = [syntax for syntax in DECODABLE if syntax in offered]
    return next(iter(usable if usable or sop_class in DECODED_CLASSES else offered), None)
