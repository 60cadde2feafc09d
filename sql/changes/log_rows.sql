-- Logs inserted or deleted rows, whole.
INSERT INTO {{ schema }}.row_deltas (run_id, operation, id, {{ "error" if operation == "insert" else "previous_error" }}, "row")
SELECT
    {{ run_id }}, '{{ operation }}', {{ id | identifier if id else "NULL" }}, {{ counted_error }},
    {{ "{" }}{% for name in types %}{{ name | identifier }}: {{ name | identifier }}{{ ", " if not loop.last }}{% endfor %}{{ "}" }}
FROM {{ relation }}
