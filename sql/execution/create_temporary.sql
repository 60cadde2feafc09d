-- Keeps a query's result for this connection alone.
CREATE OR REPLACE TEMP TABLE {{ name }} AS
{{ query }}
