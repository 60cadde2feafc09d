-- Replaces a memo.
DELETE FROM {{ schema }}.dashboard_memos WHERE name = {{ name | literal }};
INSERT INTO {{ schema }}.dashboard_memos VALUES ({{ name | literal }}, {{ basis | literal }}, {{ value | literal }})
