-- Finds the first value that a conversion would change.
{% from "readers/conversion_macros.sql" import is_lost %}
SELECT {{ conversion.column | identifier }}::VARCHAR FROM {{ relation }} WHERE {{ is_lost(conversion) }} LIMIT 1
