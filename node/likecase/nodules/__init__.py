"""Methods for lung nodules on one CT slice, in Hounsfield units and millimetres."""
