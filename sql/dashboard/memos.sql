-- Reads the memos that still hold.
SELECT name, value FROM {{ schema }}.dashboard_memos WHERE basis = {{ basis | literal }}
