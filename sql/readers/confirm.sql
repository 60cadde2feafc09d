-- Reads every cell: counts rows and padding, and says of each guessed type whether it holds all its values as written.
{% from "readers/text_macros.sql" import padding %}
SELECT
    count(*), count({{ padding(source) }})
{% for name, type in guesses.items() %}
    {% set cell = name | identifier %}
    , count({{ cell }}) = count_if(
    {% if type == "BIGINT" %} TRY_CAST({{ cell }} AS BIGINT)::VARCHAR = {{ cell }}
    {% elif type == "DOUBLE" %}
        isfinite(TRY_CAST({{ cell }} AS DOUBLE)) AND {{ cell }} NOT BETWEEN '00' AND '0:' AND NOT contains({{ cell }}, '_')
    {% elif type == "BOOLEAN" %} {{ cell }} IN ('true', 'false', 'True', 'False', 'TRUE', 'FALSE')
    {% elif type == "DATE" %} strlen({{ cell }}) = 10 AND TRY_CAST({{ cell }} AS DATE) >= DATE '1000-01-01'
    {% else %}
        regexp_full_match({{ cell }}, '\d{4}-\d\d-\d\d[ T][\d:.]+') AND TRY_CAST({{ cell }} AS TIMESTAMP) IS NOT NULL
    {% endif %})
{% endfor %}
{% for name in source.untyped if name not in guesses %}
    , count({{ name | identifier }})
{% endfor %}
FROM {{ source.relation }}
