-- Macros that say what a source's row is known by, and which quotas it matches.
{% macro digest(text) %}(md5_number({{ text }}) >> 64)::UBIGINT{% endmacro %}

{# An instant as text would depend on the connection's time zone. #}
{% macro text(name, type) -%}
{{ "epoch_us" if type == "TIMESTAMP WITH TIME ZONE" else "" }}({{ name | identifier }})::VARCHAR
{%- endmacro %}

{% macro content(opened) -%}
{% set cells -%}
concat_ws(chr(31)
{%- for name, type in opened.identity | dictsort %}, coalesce({{ text(name, type) }}, chr(30)){% endfor %})
{%- endset %}
{{ digest(cells) }}
{%- endmacro %}

{# Far quicker than the digest, but it may change with DuckDB's version: fit for order and estimates only. #}
{% macro hint(opened) -%}
hash({{ opened.identity | sort | map("identifier") | join(", ") }})
{%- endmacro %}

{% macro keys(opened) -%}
{{ content(opened) }} AS sqlslice_content,
{% if opened.id %}
coalesce(
    {{ digest(((opened.name ~ "." ~ opened.id | lower) | literal) ~ " || chr(29) || " ~ text(opened.id, opened.identity[opened.id])) }},
    sqlslice_content
)
{%- else %}
sqlslice_content
{%- endif %} AS sqlslice_id
{%- endmacro %}

{# The line break ends a comment in the user's condition. #}
{% macro matches(quota) -%}
coalesce(({{ quota }}
), false)
{%- endmacro %}

{% macro flags(quotas) -%}
{% for quota in quotas %}{{ matches(quota) }} AS sqlslice_match_{{ loop.index }}{{ "" if loop.last else ", " }}{% endfor %}
{%- endmacro %}

{% macro flag_names(quotas) -%}
{% for quota in quotas %}sqlslice_match_{{ loop.index }}{{ "" if loop.last else ", " }}{% endfor %}
{%- endmacro %}

{% macro unpaid(paid) -%}
{% if paid %}
sqlslice_content NOT IN (SELECT content FROM {{ paid }}) AND sqlslice_id NOT IN (SELECT id FROM {{ paid }})
{%- else %}
true
{%- endif %}
{%- endmacro %}
