-- Claims a schema for sqlslice.
CREATE SCHEMA IF NOT EXISTS {{ schema }};
CREATE TABLE {{ schema }}.meta AS
SELECT {{ format_version }} AS format_version, NULL::VARCHAR AS revision, NULL::DOUBLE AS error_unit, NULL::VARCHAR AS state
