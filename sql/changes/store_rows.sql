-- Copies rows into a table, if need be in the order of their ids.
CREATE OR REPLACE {{ "TEMP " if table.startswith("temp.") else "" }}TABLE {{ table }} AS
SELECT * FROM {{ relation }}{{ " ORDER BY " ~ order_by | identifier if order_by else "" }}
