import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openjpeg import encode
from pydicom import dcmread, encaps, uid

from likecase.demo import phantoms
from likecase.dicom.pixels import read_image, read_picture
from likecase.dicom.syntaxes import DECODABLE
from likecase.errors import UnusableError
from tests.support.dicom import changed, item, ramp, save, small_mammogram

RAMP = ramp().pixels
NO_WINDOW = {"WindowCenter": None, "WindowWidth": None}
BY_DCMTK = {
    uid.ExplicitVRLittleEndian: ["dcmconv", "+te"],
    uid.ImplicitVRLittleEndian: ["dcmconv", "+ti"],
    uid.ExplicitVRBigEndian: ["dcmconv", "+tb"],
    uid.DeflatedExplicitVRLittleEndian: ["dcmconv", "+td"],
    uid.RLELossless: ["dcmcrle"],
    uid.JPEGLosslessSV1: ["dcmcjpeg", "+e1"],
    uid.JPEGLossless: ["dcmcjpeg", "+el"],
    uid.JPEGBaseline8Bit: ["dcmcjpeg", "+eb", "+q", "100", "+Wi", "1"],
    uid.JPEGLSLossless: ["dcmcjpls", "+el"],
    uid.JPEGLSNearLossless: ["dcmcjpls", "+en"],
}
LOSSY = {uid.JPEGBaseline8Bit, uid.JPEGLSNearLossless}


def pixels(folder, dataset):
    return read_image(save(folder, dataset)).pixels


def with_stored(dataset, stored):
    return changed(dataset, PixelData=stored.astype("<u2").tobytes())


@pytest.mark.parametrize("syntax", DECODABLE, ids=lambda syntax: syntax.keyword)
def test_each_accepted_syntax_decodes(tmp_path, program, syntax):
    dataset, path = small_mammogram(), tmp_path / "transcoded.dcm"
    if syntax in BY_DCMTK:
        name, *options = BY_DCMTK[syntax]
        subprocess.run([program(name), *options, save(tmp_path, dataset), path], check=True)
    else:
        if "High-Throughput" in syntax.name:
            # The ramp as imagecodecs' htj2k_encode writes it: none of our dependencies encodes this.
            stream = Path(__file__).with_name("ramp.jhc").read_bytes()
            changed(dataset, BitsAllocated=8, BitsStored=8, HighBit=7, **NO_WINDOW)
        else:
            stream = encode(dataset.pixel_array, bits_stored=12)
        dataset.PixelData = encaps.encapsulate([stream])
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path)
    assert dcmread(path).file_meta.TransferSyntaxUID == syntax
    assert np.abs(read_image(path).pixels.astype(int) - RAMP).max() <= (2 if syntax in LOSSY else 0)


def test_lossless_syntaxes_are_preferred():
    lossy = LOSSY | {uid.JPEG2000, uid.HTJ2K}
    assert set(DECODABLE[-len(lossy) :]) == lossy


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
@pytest.mark.parametrize("shape", ["INVERSE", None])
def test_a_monochrome1_twin_gives_the_same_pixels(tmp_path, function, shape):
    original = small_mammogram(WindowCenter=1800, WindowWidth=2001, VOILUTFunction=function)
    centre = 4095 - 1800 + (function == "LINEAR")
    twin = small_mammogram(WindowCenter=centre, WindowWidth=2001, VOILUTFunction=function)
    changed(twin, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape=shape)
    expected = pixels(tmp_path, original)
    assert len(np.unique(expected)) > 100
    assert np.array_equal(pixels(tmp_path, with_stored(twin, 4095 - original.pixel_array)), expected)


@pytest.mark.parametrize("bits", [12, 16])
def test_twins_without_a_window_agree_and_use_the_grey_range(tmp_path, bits):
    original, twin = (small_mammogram(**NO_WINDOW, BitsStored=bits, HighBit=bits - 1) for _ in range(2))
    with_stored(changed(twin, PhotometricInterpretation="MONOCHROME1"), 2**bits - 1 - original.pixel_array)
    assert np.array_equal(pixels(tmp_path, twin), pixels(tmp_path, original))
    assert np.abs(pixels(tmp_path, twin).astype(int) - RAMP).max() <= 1


def test_a_voi_lut_serves_only_where_there_is_no_window(tmp_path):
    lut = item(LUTDescriptor=[4096, 0, 12])
    lut.add_new("LUTData", "OW", (np.arange(4096, dtype="<u2") // 2).tobytes())
    assert np.array_equal(pixels(tmp_path, small_mammogram(VOILUTSequence=[lut])), RAMP)
    assert pixels(tmp_path, small_mammogram(VOILUTSequence=[lut], **NO_WINDOW)).max() == 127


def test_rescaled_signed_values_with_unused_high_bits_are_read_as_meant(tmp_path):
    dataset = small_mammogram(PixelRepresentation=1, RescaleSlope=2, RescaleIntercept=2000)
    stored = (RAMP.astype(int) * 8 - 1000) & 0x0FFF | 0x5000
    assert np.array_equal(pixels(tmp_path, with_stored(dataset, stored)), RAMP)


def test_padding_is_black_even_when_inverted(tmp_path):
    dataset = small_mammogram(PhotometricInterpretation="MONOCHROME1")
    dataset.add_new("PixelPaddingValue", "US", 0)
    dataset.add_new("PixelPaddingRangeLimit", "US", 32)
    assert np.array_equal(pixels(tmp_path, dataset), np.where(RAMP <= 2, 0, 255 - RAMP))


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("relationship", ["LIN", "LOG"])
@pytest.mark.parametrize("sign", [1, -1, None])
def test_raw_detector_values_come_out_like_the_processed_image(tmp_path, photometric, relationship, sign):
    shown = phantoms.mammogram(1, mass=True, size=200).image.pixels
    raw = small_mammogram(Rows=200, Columns=150, BitsStored=14, HighBit=13, PhotometricInterpretation=photometric)
    changed(raw, PresentationIntentType="FOR PROCESSING", PixelIntensityRelationship=relationship)
    exposure = 16000 * np.exp(shown / -50) if relationship == "LIN" else 16000 - 50.0 * shown
    rises = sign == 1 if sign else photometric == "MONOCHROME1"
    changed(raw, PixelIntensityRelationshipSign=sign)
    read = pixels(tmp_path, with_stored(raw, exposure if rises else 16383 - exposure))
    assert read[shown == 0].max() == 0
    assert np.corrcoef(read[shown > 60], shown[shown > 60])[0, 1] > 0.97


def voi_lut(entries, bits, first=0):
    lut = item(LUTDescriptor=[len(entries), first, bits])
    lut.add_new("LUTData", "OW", entries.astype("<u2").tobytes())
    return {"VOILUTSequence": [lut], **NO_WINDOW}


CURVE = np.sqrt(np.arange(4096) / 4095)


@pytest.mark.parametrize(("declared", "held"), [(16, 16), (16, 12), (16, 14), (16, 8), (12, 10), (8, 12)])
def test_a_voi_lut_is_scaled_by_the_bits_that_it_holds(tmp_path, declared, held):
    read = pixels(tmp_path, small_mammogram(**voi_lut(CURVE * (2**held - 1), declared)))
    assert np.abs(read - 255 * CURVE[RAMP.astype(int) * 16]).max() <= 1


@pytest.mark.parametrize(
    ("attributes", "options"),
    [
        ({"WindowCenter": 1500, "WindowWidth": 900}, ["+Wi", "1"]),
        ({"WindowCenter": [900, 3000], "WindowWidth": [1200, 50], "VOILUTFunction": "SIGMOID"}, ["+Wi", "1"]),
        ({"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"}, ["+Wi", "1"]),
        ({"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": None}, ["+Wi", "1"]),
        (voi_lut(CURVE * 4095, 12), ["+Wl", "1"]),
        (voi_lut(CURVE[::2] * 65535, 16, first=1000), ["+Wl", "1"]),
        (NO_WINDOW, []),
    ],
)
def test_grey_levels_are_those_that_dcmtk_renders(tmp_path, program, attributes, options):
    path = save(tmp_path, small_mammogram(**attributes))
    subprocess.run([program("dcm2pnm"), *options, path, tmp_path / "rendered.pgm"], check=True)
    assert np.abs(read_image(path).pixels.astype(int) - read_picture(tmp_path / "rendered.pgm").pixels).max() <= 1


@pytest.mark.parametrize(
    ("attributes", "spacing"),
    [
        ({"PixelSpacing": [0.2, 0.1], "EstimatedRadiographicMagnificationFactor": 2}, (0.05, 0.1)),
        ({"PixelSpacing": [0.2, 0.1], "DistanceSourceToDetector": 650, "DistanceSourceToPatient": 325}, (0.05, 0.1)),
        ({"PixelSpacing": [0.12, 0.06], "EstimatedRadiographicMagnificationFactor": 2}, (0.06, 0.12)),
        ({"PixelSpacing": [0.2, 0.1]}, (0.1, 0.2)),
    ],
)
def test_a_pixel_spacing_that_repeats_the_detectors_is_not_calibrated(tmp_path, attributes, spacing):
    assert read_image(save(tmp_path, small_mammogram(**attributes))).spacing == spacing


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize(("orientation", "stored"), [(6, np.rot90), (3, np.flip), (2, np.fliplr), (5, np.transpose)])
def test_a_picture_is_turned_upright_by_its_exif_orientation(tmp_path, suffix, orientation, stored):
    shown, exif = phantoms.mammogram(1, mass=True, size=200).image.pixels, PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(stored(shown)).save(path := tmp_path / f"a.{suffix}", exif=exif, quality=98)
    assert np.abs(read_picture(path, upright=True).pixels.astype(int) - shown).max() < 8
    assert np.abs(read_picture(path).pixels.astype(int) - stored(shown)).max() < 8


@pytest.mark.parametrize(
    "syntax", [uid.JPEGBaseline8Bit, uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.JPEGLosslessSV1]
)
def test_a_sound_image_that_exhausts_memory_is_not_called_damaged(tmp_path, program, syntax):
    dataset = changed(small_mammogram(Rows=4000, Columns=4000), PixelData=bytes(32_000_000))
    if syntax in BY_DCMTK:
        name, *options = BY_DCMTK[syntax]
        subprocess.run([program(name), *options, save(tmp_path, dataset), path := tmp_path / "large.dcm"], check=True)
    else:
        dataset.compress(syntax, generate_instance_uid=False)
        path = save(tmp_path, dataset)
    script = (
        "import pathlib, re, resource, sys; from likecase.dicom.pixels import read_image;"
        "used = int(re.search(r'VmData:\\s*(\\d+)', pathlib.Path('/proc/self/status').read_text())[1]) << 10;"
        "resource.setrlimit(resource.RLIMIT_DATA, (used + 12_000_000, -1)); read_image(pathlib.Path(sys.argv[1]))"
    )
    ended = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert "MemoryError" in ended.stderr.splitlines()[-1]


def test_spacing_is_x_then_y_in_the_patient(tmp_path):
    assert read_image(save(tmp_path, small_mammogram())).spacing == (0.1, 0.2)
    magnified = save(tmp_path, small_mammogram(EstimatedRadiographicMagnificationFactor=2))
    assert read_image(magnified).spacing == (0.05, 0.1)
    assert read_picture(magnified, (1, 2)).spacing == (1, 2)
    assert read_image(save(tmp_path, small_mammogram(ImagerPixelSpacing=[0, 0]))).spacing is None


def test_a_stream_that_declares_other_dimensions_is_not_decoded(tmp_path):
    dataset = small_mammogram()
    dataset.compress(uid.JPEGLSLossless, generate_instance_uid=False)
    with pytest.raises(UnusableError, match="differ from its header"):
        pixels(tmp_path, changed(dataset, Rows=48))


@pytest.mark.parametrize(("offset", "byte"), [(0, 0x0B), (4, 0x84)], ids=["marker", "precision"])
def test_a_malformed_jpeg_header_does_not_reach_the_decoder_that_it_would_crash(tmp_path, program, offset, byte):
    path = tmp_path / "lossless.dcm"
    subprocess.run([program("dcmcjpeg"), save(tmp_path, small_mammogram()), path], check=True)
    data = bytearray(path.read_bytes())
    data[data.index(b"\xff\xc3") + offset] = byte
    path.write_bytes(data)
    with pytest.raises(UnusableError):
        read_image(path)


def test_a_colour_capture_is_read_as_grey(tmp_path):
    colour = small_mammogram()
    colour.set_pixel_data(np.dstack([RAMP] * 3), "RGB", 8, generate_instance_uid=False)
    assert np.array_equal(pixels(tmp_path, colour), RAMP)


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_a_picture_reads_alike_at_any_depth(tmp_path, suffix, bits):
    PIL.Image.fromarray(RAMP if bits == 8 else RAMP.astype(np.uint16) << bits - 8).save(
        path := tmp_path / f"a.{suffix}"
    )
    assert np.array_equal(read_picture(path).pixels, RAMP)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file"),
        (b"", "not a DICOM, PNG"),
        (b"P5 11000 11000 255 ", "limit"),
        (b"P5 60000 60000 255 ", "limit"),
        (b"P5 10 10 255 abc", "damaged"),
    ],
)
def test_a_bad_picture_is_refused_with_its_cause(tmp_path, contents, cause):
    if contents is not None:
        (tmp_path / "a").write_bytes(contents)
    with pytest.raises(UnusableError, match=cause):
        read_picture(tmp_path / "a")


@given(centre=st.integers(-5000, 9000), width=st.integers(0, 9000), function=st.sampled_from(["LINEAR", "SIGMOID"]))
def test_no_window_makes_denser_tissue_darker(tmp_path_factory, centre, width, function):
    dataset = small_mammogram(WindowCenter=centre, WindowWidth=width, VOILUTFunction=function)
    assert (np.diff(pixels(tmp_path_factory.getbasetemp(), dataset).ravel()[:256].astype(int)) >= 0).all()
