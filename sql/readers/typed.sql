-- Turns text into values. Every value was checked, so only the marks for a missing one fail a cast.
{% from "readers/text_macros.sql" import trimmed, is_missing, as_number, as_date %}
SELECT
{% for name in source.types %}
    {% set cell = name | identifier %}
    {% set reading = readings.get(name) %}
    {% if not reading %} {{ cell }}
    {% elif reading.method == "text" %} {{ trimmed(cell) }}
    {% elif reading.method == "plain" %} TRY_CAST({{ cell }} AS {{ reading.kind }})
    {% else %}
    CASE WHEN NOT {{ is_missing(trimmed(cell)) }} THEN
        {% if reading.method == "cast" %} TRY_CAST({{ trimmed(cell) }} AS {{ reading.kind }})
        {% elif reading.method == "number" %} TRY_CAST({{ as_number(trimmed(cell), reading.convention) }} AS {{ reading.kind }})
        {% else %} {{ as_date(trimmed(cell), reading.convention, reading.kind) }}
        {% endif %}
    END
    {% endif %} AS {{ cell }}{{ "," if not loop.last else "" }}
{% endfor %}
FROM {{ source.relation }}
