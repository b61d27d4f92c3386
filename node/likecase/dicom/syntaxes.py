"""The transfer syntaxes that decode here."""

from pydicom import uid

DECODERS: dict[uid.UID, str] = {
    uid.ExplicitVRLittleEndian: "",
    uid.ImplicitVRLittleEndian: "",
    uid.JPEGLSLossless: "pyjpegls",
    uid.JPEGLosslessSV1: "gdcm",
    uid.JPEGLossless: "gdcm",
    uid.JPEG2000Lossless: "pylibjpeg",
    uid.HTJ2KLossless: "pylibjpeg",
    uid.HTJ2KLosslessRPCL: "pylibjpeg",
    uid.RLELossless: "pydicom",
    uid.DeflatedExplicitVRLittleEndian: "",
    uid.ExplicitVRBigEndian: "",
    uid.JPEGLSNearLossless: "pyjpegls",
    uid.JPEG2000: "pylibjpeg",
    uid.HTJ2K: "pylibjpeg",
    uid.JPEGBaseline8Bit: "pillow",
}
"""pydicom's plugin for each syntax. GDCM may abort on damaged data, so it serves only where nothing else does."""

DECODABLE: tuple[uid.UID, ...] = tuple(DECODERS)
"""In order of preference, lossless first. JPEG Extended is absent because no plugin here reads its 12-bit form."""
