-- Lists the rows that a change removes (sign -1), adds (+1) or re-scores (0, with their old values).
{% from "changes/_keys.sql" import union %}
{% set on_key = "USING (" ~ key | join(", ") ~ ")" %}
{% set leaving = [delete, matching, replaced or upsert] | select | list %}
{% macro select(sign) %}
SELECT {{ sign }} AS sqlslice_sign, {{ columns | join(", ") }}{% for name in scores %}, NULL AS sqlslice_old_{{ loop.index }}{% endfor %}
{% endmacro %}
{% macro same(names, first, second) %}
{% for name in names %}
{# Spark cannot compare maps. #}
{% set value = "CAST({}.{} AS STRING)" if name in maps else "{}.{}" %}
({{ value.format(first, name) }} IS NOT DISTINCT FROM {{ value.format(second, name) }}){{ " AND " if not loop.last }}
{%- endfor %}
{% endmacro %}
{% set branch = joiner("UNION ALL\n") %}
{% if upsert %}
-- An upserted row takes its new errors at once, so that repeating a change finds nothing to do.
WITH sqlslice_upserted AS (
    SELECT
{% for name in columns %}
{% set value = ("kept." if name in retained else "u.") ~ name %}
        {{ "CASE WHEN e.sqlslice_given THEN e.{} ELSE {} END".format(name, value) if name in scores else value }} AS {{ name }}{{ "," if not loop.last }}
{% endfor %}
    FROM {{ upsert }} AS u
{% if retained %}
{% set deleted = [delete, matching] | select | list %}
    LEFT JOIN (
        SELECT {{ (key + retained) | join(", ") }} FROM {{ stored }} AS s
        {{ "ANTI JOIN {} AS l {}".format(union(deleted, key), on_key) if deleted else "" }}
    ) AS kept {{ on_key }}
{% endif %}
{% if errors %}
    LEFT JOIN (SELECT *, true AS sqlslice_given FROM {{ errors }}) AS e {{ on_key }}
{% endif %}
), sqlslice_unchanged AS (
    SELECT {{ key | join(", ") }} FROM {{ stored }} AS s JOIN sqlslice_upserted AS u {{ on_key }}
    WHERE {{ same(columns, "s", "u") }}
)
{{ branch() }}{{ select(1) }} FROM sqlslice_upserted AS u ANTI JOIN sqlslice_unchanged AS n {{ on_key }}
{% endif %}
{% if insert %}
{{ branch() }}{{ select(1) }} FROM {{ insert }} AS i
{% endif %}
{% if leaving and key %}
{{ branch() }}{{ select(-1) }} FROM {{ stored }} AS s SEMI JOIN {{ union(leaving, key) }} AS l {{ on_key }}
{% if upsert %}
ANTI JOIN sqlslice_unchanged AS n {{ on_key }}
{% endif %}
{% elif leaving %}
{{ branch() }}{{ select(-1) }} FROM {{ matching }} AS m
{% endif %}
{% if errors %}
{{ branch() }}SELECT 0 AS sqlslice_sign
    {%- for name in columns %}, {{ "e" if name in scores else "s" }}.{{ name }}{% endfor %}
    {%- for name in scores %}, s.{{ name }} AS sqlslice_old_{{ loop.index }}{% endfor %}

FROM (
    SELECT {{ columns | join(", ") }} FROM {{ stored }} AS s
{% if leaving %}
    ANTI JOIN {{ union(leaving, key) }} AS l {{ on_key }}
{% endif %}
{% if insert %}
    UNION ALL SELECT {{ columns | join(", ") }} FROM {{ insert }} AS i
{% endif %}
) AS s JOIN {{ errors }} AS e {{ on_key }}
WHERE NOT ({{ same(scores, "s", "e") }})
{% endif %}
