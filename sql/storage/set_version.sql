-- Marks a schema that holds no rows yet as one of the current format.
UPDATE {{ schema }}.meta SET format_version = {{ format_version }}
