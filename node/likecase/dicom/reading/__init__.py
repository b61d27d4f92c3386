"""Reading received DICOM objects: their identity, pixels, drawings and reports."""
