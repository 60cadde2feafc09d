-- Logs a change to rows in Spark: row by row if it was given here, else as one count.
INSERT INTO {{ schema }}.row_deltas
{% if relation %}
SELECT {{ run_id }}, '{{ operation }}', {{ "row" if key[1:] }}({{ key | map("identifier") | join(", ") or "NULL" }}), 1 FROM {{ relation }}
{% else %}
SELECT {{ run_id }}, '{{ operation }}', NULL, {{ rows }}
{% endif %}
