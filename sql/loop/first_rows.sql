-- Reads a part's rows as they were before any purchase.
SELECT * FROM {{ schema }}.loop_rows WHERE sqlslice_part = {{ part | literal }} AND sqlslice_round = 0
