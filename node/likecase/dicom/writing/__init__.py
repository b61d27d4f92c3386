"""Writing an answer as DICOM objects: two structured reports and a montage."""
