"""A dataset and its search state: in memory, in the database, and under updates."""
