"""DICOM datasets in (pixels, drawings, reports) and out (SRs, montage)."""
