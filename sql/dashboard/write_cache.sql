-- Replaces a cached preview or simulation.
DELETE FROM {{ schema }}.dashboard_memos WHERE name = {{ name | literal }};
INSERT INTO {{ schema }}.dashboard_memos VALUES ({{ name | literal }}, {{ etag | literal }}, {{ value | literal }})
