"""From the records of a breast report to what each breast teaches."""
