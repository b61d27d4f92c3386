"""From a received file to a case or an answer: inbox, jobs, learning, answering and outbox."""
