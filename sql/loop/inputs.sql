-- Gives features as a model reads them: categories as text, dates as seconds. Stored rows bring their target.
{% macro value(name, kind) -%}
{% if kind == "category" %}{{ name | identifier }}::VARCHAR
{%- elif kind == "date" or layout.types[name] == "INTERVAL" %}epoch({{ name | identifier }})
{%- else %}{{ name | identifier }}::DOUBLE{% endif %} AS {{ name | identifier }}
{%- endmacro %}
SELECT {% for name, kind in layout.kinds.items() %}{{ value(name, kind) }}, {% endfor %}

{% if stored %}
    {{ value(layout.target, "number" if problem == "regression" else "category") }}, sqlslice_row, sqlslice_part
FROM {{ schema }}.loop_rows
WHERE sqlslice_round <= {{ round }}
ORDER BY sqlslice_row
{% else %}
FROM {{ relation }}
{% endif %}
