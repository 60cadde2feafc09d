-- Turns text into values. Every value was checked, so only the marks for a missing one fail a cast.
{% from "readers/text_macros.sql" import trimmed, is_missing, as_number, as_date %}
{% macro typed(cell, reading) %}
    {% if reading.method == "text" %} CASE WHEN {{ cell }} <> '\N' AND {{ cell }} <> '\\N' THEN {{ trimmed(cell) }} END
    {% elif reading.method == "plain" %} TRY_CAST({{ cell }} AS {{ reading.kind }})
    {% else %}
    CASE WHEN NOT {{ is_missing(trimmed(cell)) }} THEN
        {% if reading.method == "cast" %} TRY_CAST({{ trimmed(cell) }} AS {{ reading.kind }})
        {% elif reading.method == "number" %}
            TRY_CAST({{ as_number(trimmed(cell), reading.convention) }} AS {{ reading.kind }})
        {% else %} {{ as_date(trimmed(cell), reading.convention, reading.kind) }}
        {% endif %}
    END
    {% endif %}
{% endmacro %}
SELECT
{% for name in source.types %}
    {% if name in places %} sqlslice_list_{{ places[name][0] }}[{{ places[name][1] }}]
    {% elif name in readings %} {{ typed(name | identifier, readings[name]) }}
    {% else %} {{ name | identifier }}
    {% endif %} AS {{ name | identifier }}{{ "," if not loop.last else "" }}
{% endfor %}
FROM (
    SELECT *
{% for names in lists %}
        , list_transform(
            [{{ names | map("identifier") | join(", ") }}],
            lambda sqlslice_cell: {{ typed("sqlslice_cell", readings[names[0]]) }}
        ) AS sqlslice_list_{{ loop.index0 }}
{% endfor %}
    FROM {{ source.relation }}
)
