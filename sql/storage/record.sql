-- Adds a run's rows to one of the history tables.
INSERT INTO {{ schema }}.{{ table }} BY NAME SELECT {{ run_id }} AS run_id, * FROM sqlslice_rows
