-- Reads every cell of a query, and keeps none.
SELECT count(COLUMNS(*)) FROM (
{{ relation }}
)
