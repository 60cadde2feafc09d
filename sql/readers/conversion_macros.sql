-- Expressions that give a column another type, and tell which values that would change.
{% macro converted(c) -%}
    {%- set column = c.column | identifier -%}
    {%- if c.kind == c.target -%} {{ column }}
    {#- A cast would round up, past a border that the original value has not reached. -#}
    {%- elif c.kind == "TIMESTAMPTZ_NS" and c.target.endswith("ZONE") -%} make_timestamptz(epoch_ns({{ column }}) // 1000)
    {%- elif (c.kind, c.target) == ("TIME_NS", "TIME") -%} TIME '00:00' + to_microseconds(epoch_ns({{ column }}) // 1000)
    {%- elif c.families == ("float", "text") -%}
        {#- pandas turns whole codes into floats when one is missing. -#}
        CASE WHEN isnan({{ column }}) THEN NULL
             WHEN {{ column }} = trunc({{ column }}) AND abs({{ column }}) < 1e18 THEN {{ column }}::BIGINT::VARCHAR
             ELSE {{ column }}::VARCHAR END
    {%- elif c.families == ("text", "boolean") -%} TRY_CAST(TRY_CAST({{ column }} AS DOUBLE) AS BOOLEAN)
    {%- elif c.families == ("float", "boolean") -%} TRY_CAST(nullif({{ column }}, 'NaN') AS BOOLEAN)
    {%- elif c.families[0] != c.families[1] and "text" not in c.families
        and ("other" in c.families or "date" in c.families) -%} NULL::{{ c.target }}
    {%- else -%} TRY_CAST({{ column }} AS {{ c.target }})
    {%- endif -%}
{%- endmacro %}

{% macro is_lost(c) -%}
    {%- set column = c.column | identifier -%}
    {%- set before, after = c.families -%}
    {{ column }} IS NOT NULL {% if before == "float" %}AND NOT isnan({{ column }}) {% endif %}AND (
    {{ converted(c) }} IS NULL
    {%- if before == "text" and after in ("integer", "decimal", "boolean") %}
        OR TRY_CAST({{ converted(c) }} AS DOUBLE) <> TRY_CAST({{ column }} AS DOUBLE)
    {%- elif before != "text" and not (after == "float" and before in ("float", "decimal")) %}
        OR TRY_CAST({{ converted(c) }} AS {{ c.kind }}) IS DISTINCT FROM {{ column }}
    {%- endif %})
{%- endmacro %}
