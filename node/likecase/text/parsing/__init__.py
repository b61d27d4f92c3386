"""From text to clauses: languages, sections, boilerplate, and what each clause affirms."""
