-- Reads every cell: counts rows and padding, and says of each group of columns whether its guessed type holds.
{% from "readers/text_macros.sql" import padding %}
{% macro fits(cell, type) %}
    {% if type == "BIGINT" %} TRY_CAST({{ cell }} AS BIGINT)::VARCHAR = {{ cell }}
    {% elif type == "DOUBLE" %}
        isfinite(TRY_CAST({{ cell }} AS DOUBLE)) AND {{ cell }} NOT BETWEEN '00' AND '0:' AND NOT contains({{ cell }}, '_')
    {% elif type == "BOOLEAN" %} {{ cell }} IN ('true', 'false', 'True', 'False', 'TRUE', 'FALSE')
    {% elif type == "DATE" %} strlen({{ cell }}) = 10 AND TRY_CAST({{ cell }} AS DATE) >= DATE '1000-01-01'
    {% elif type != "TIMESTAMP" %} regexp_full_match({{ cell }}, '\d{4}-\d\d-\d\d[ T][\d:.]+(Z| UTC|[-+][\d:]+)')
        AND TRY_CAST({{ cell }} AS TIMESTAMPTZ) IS NOT NULL
    {% else %}
        regexp_full_match({{ cell }}, '\d{4}-\d\d-\d\d[ T][\d:.]+') AND TRY_CAST({{ cell }} AS TIMESTAMP) IS NOT NULL
    {% endif %}
{% endmacro %}
SELECT
    count(*), count({{ padding(source) }})
{% for names in groups %}
    {% if names | length == 1 %}
    , count({{ names[0] | identifier }}) = count(CASE WHEN {{ fits(names[0] | identifier, types[names[0]]) }} THEN 1 END)
    {% else %}
    , 0 = max(len(list_filter(
        [{{ names | map("identifier") | join(", ") }}],
        lambda sqlslice_cell: sqlslice_cell IS NOT NULL AND ({{ fits("sqlslice_cell", types[names[0]]) }}) IS NOT TRUE
    )))
    {% endif %}
{% endfor %}
{% for name in source.untyped if name not in types %}
    , count({{ name | identifier }})
{% endfor %}
FROM {{ source.relation }}
