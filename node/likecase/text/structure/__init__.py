"""From clauses to records: the subject, the findings and the biopsy results."""
