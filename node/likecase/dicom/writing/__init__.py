"""Writing an answer as DICOM objects: structured reports, presentation states and Secondary Captures."""
