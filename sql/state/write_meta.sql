-- Stores a new revision of the dataset's definition.
CREATE OR REPLACE TABLE {{ schema }}.meta AS SELECT {{ format_version }} AS format_version, * FROM new_meta
