-- Macros that clean rows, and say when two rows are the same.
{% macro names(columns) %}{{ columns | map("identifier") | join(", ") }}{% endmacro %}

{# The layout's columns, with NULL for NaN and for an id that the relation lacks. #}
{% macro cleaned(layout, found) -%}
{% for name, type in layout.types.items() %}
{% if name not in found %}NULL::{{ type }}
{%- elif type == "DOUBLE" %}nullif({{ name | identifier }}, 'NaN'::DOUBLE)
{%- else %}{{ name | identifier }}{% endif %} AS {{ name | identifier }}{{ "" if loop.last else ", " }}
{%- endfor %}
{%- endmacro %}

{% macro labelled(layout) -%}
{% if layout.types[layout.target] == "DOUBLE" %}
coalesce(isfinite({{ layout.target | identifier }}), false)
{%- else %}
({{ layout.target | identifier }} IS NOT NULL)
{%- endif %}
{%- endmacro %}

{# In single precision, since a copy may have been through a narrower type. #}
{% macro content(layout) -%}
hash(
{%- for name, type in layout.content.items() %}
{{ "TRY_CAST(" ~ name | identifier ~ " AS FLOAT)" if type == "DOUBLE" else name | identifier }}{{ "" if loop.last else ", " }}
{%- endfor %})
{%- endmacro %}

{% macro is_copy(layout, by_content, others) -%}
{% set alike = content(layout) ~ " IN (SELECT " ~ content(layout) ~ " FROM " ~ others ~ ")" %}
{% if layout.id %}
{% set id = layout.id | identifier %}
(coalesce({{ id }} IN (SELECT {{ id }} FROM {{ others }}), false)
    OR {{ "" if by_content else id ~ " IS NULL AND " }}{{ alike }})
{%- else %}
({{ alike }})
{%- endif %}
{%- endmacro %}
