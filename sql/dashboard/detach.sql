-- Lets go of a database file, and so of its lock.
DETACH {{ catalog | identifier }}
