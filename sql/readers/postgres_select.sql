-- Reads a PostgreSQL query in types that survive the transfer; without `columns`, only its header.
SELECT
{% for name, (transfer, _) in (columns or {}).items() %}
    {% set column = name | identifier %}
    {% if transfer == "decimal" %}nullif({{ column }}::numeric, 'NaN')::text
    {% elif transfer == "float" %}{{ column }}::float8
    {% elif transfer == "text" %}{{ column }}::text
    {% else %}{{ column }}
    {% endif %} AS {{ column }}{{ "," if not loop.last else "" }}
{% else %}
    *
{% endfor %}
FROM (
{{ query }}
) AS sent{{ "" if columns else " LIMIT 0" }}
