-- Reads the cached previews and simulations with this ETag.
SELECT name, value FROM {{ schema }}.dashboard_memos WHERE basis = {{ etag | literal }}
