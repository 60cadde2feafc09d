-- Reads a PostgreSQL table or query in types that survive the transfer; without `columns`, only its header.
SELECT
{% for name, (transfer, _) in (columns or {}).items() %}
    {% set column = name | identifier %}
    {% if transfer == "decimal" %}nullif({{ column }}::numeric, 'NaN')::text
    {% elif transfer == "float" %}{{ column }}::float8
    {% elif transfer == "text" %}{{ column }}::text
    {# The driver would let infinity overflow, so these come as counts from 1970, with DuckDB's two extremes. #}
    {% elif transfer in ("date", "timestamp", "timestamptz") %}
        {% set limit = 2 ** (31 if transfer == "date" else 63) - 1 %}
        CASE {{ column }} WHEN 'infinity' THEN {{ limit }} WHEN '-infinity' THEN -{{ limit }}
        ELSE {{ column ~ " - DATE '1970-01-01'" if transfer == "date" else "(extract(epoch FROM " ~ column ~ ") * 1000000)::int8" }} END
    {% else %}{{ column }}
    {% endif %} AS {{ column }}{{ "," if not loop.last else "" }}
{% else %}
    *
{% endfor %}
FROM {{ relation }} AS sent{{ "" if columns else " LIMIT 0" }}
