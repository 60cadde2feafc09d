{# The templates that import this run in DuckDB and in Spark. Column names arrive quoted. #}
{% macro union(relations, columns) %}
({% for relation in relations %}{{ " UNION ALL " if not loop.first }}SELECT {{ columns | join(", ") }} FROM {{ relation }}{% endfor %})
{%- endmacro %}

{# The ids of `stored` that are in none of the relations `without`, and those of the relations `also`. #}
{% macro known_ids(key, stored, without, also) %}
(
    SELECT {{ key | join(", ") }} FROM {{ stored }} AS s
{% if without %}
    ANTI JOIN {{ union(without, key) }} AS w USING ({{ key | join(", ") }})
{% endif %}
{% if also %}
    UNION ALL {{ union(also, key) }}
{% endif %}
)
{%- endmacro %}
