-- Stores a new revision of the dataset's definition.
CREATE OR REPLACE TABLE {{ schema }}.meta AS
SELECT
    {{ format_version }} AS format_version, {{ revision | literal }} AS revision,
    pow(2, {{ exponent }}) AS error_unit, {{ state | literal }} AS state
