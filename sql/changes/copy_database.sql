-- Copies a whole database, and leaves neither of the two with a write-ahead log.
CHECKPOINT {{ catalog | identifier }};
COPY FROM DATABASE {{ catalog | identifier }} TO {{ copy }};
CHECKPOINT {{ copy }}
