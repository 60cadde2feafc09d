-- Gives the syntax tree of a statement as JSON, without running it.
SELECT json_serialize_sql({{ statement | literal }})
