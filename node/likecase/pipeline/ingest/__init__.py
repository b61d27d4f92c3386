"""Taking objects in: admitting what lies in the inbox, and fetching what is missing."""
