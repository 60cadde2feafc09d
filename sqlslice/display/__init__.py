"""Words and markup for people, shared by the terminal, the notebook view and the report."""
