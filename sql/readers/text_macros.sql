-- Expressions that recognise and convert the text of cells.

{# Most cells have no space around them, and these tests cost less than trimming. #}
{% macro trimmed(cell) -%}
    CASE WHEN {{ cell }} < '!' OR suffix({{ cell }}, ' ') OR contains({{ cell }}, chr(160))
         THEN nullif(trim({{ cell }}, ' ' || chr(9) || chr(160)), '') ELSE {{ cell }} END
{%- endmacro %}

{% macro is_missing(value) -%}
    lower({{ value }}) IN (
        'na', 'n/a', 'n.a.', '#n/a', '<na>', 'nan', '-nan', 'nat', 'null', '(null)', 'none', '\n', '\\n', '?', '-', '.', '–', '—',
        '#div/0!', '#value!', '#ref!', '#num!', '#name?', '#null!'
    )
{%- endmacro %}

{% macro is_footer(value) -%}
    regexp_full_match({{ value }}, '(?i)[#(\[ -]*(total:? )?(\d[\d,.]* (rows?|records?|row\(s\))( [a-z]+)?'
        || '|(number of )?(rows?|records?)( count)? ?[:=]? ?\d[\d,.]*)[)\]. ]*')
{%- endmacro %}

{# What a row is, if it is no data. A single column's empty cell is a missing value. #}
{% macro padding(source) -%}
    {%- set columns = source.types | map("identifier") | list -%}
    {%- set first = columns[0] ~ "::VARCHAR" -%}
    {%- if not source.padded -%} NULL::VARCHAR
    {%- elif source.is_list -%}
    CASE WHEN coalesce(trim({{ first }}), '') = '' THEN 'empty row' WHEN {{ is_footer(first) }} THEN 'footer row' END
    {%- elif columns | length == 1 -%} CASE WHEN {{ is_footer(first) }} THEN 'footer row' END
    {%- else -%}
    CASE WHEN {{ first }} BETWEEN 'G' AND 'u'
            AND {{ first }} IN ('Total', 'TOTAL', 'total', 'Total:', 'Totals', 'Grand Total', 'Grand total', 'Sum')
            THEN 'total row'
         WHEN {{ columns[1] }} IS NULL OR {{ columns[1] }}::VARCHAR < '!' THEN
            CASE WHEN trim(concat({{ columns[1:] | join(", ") }})) <> '' THEN NULL
                 WHEN coalesce(trim({{ first }}), '') = '' THEN 'empty row'
                 WHEN {{ is_footer(first) }} THEN 'footer row' END
         WHEN {{ first }} = {{ source.types | first | literal }} THEN
            CASE WHEN replace(concat({{ columns | join(", ") }}), ' ', '')
                    = {{ source.types | join | replace(" ", "") | literal }} THEN 'repeated header' END
    END
    {%- endif -%}
{%- endmacro %}

{% macro as_number(value, mark) -%}
    CASE lower({{ value }}) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE translate(
        {{ value }}, '−{{ mark }}{{ "." if mark == "," else "," }} ''’' || chr(160) || chr(8239), '-.') END
{%- endmacro %}

{# A time of day, and then its offset from UTC. #}
{% set zone = "'(:\\d\\d(?:\\.\\d+)?(?: [AP]M)?) ?(Z|UTC|[-+](?:0\\d|1[0-4])(?::?[0-5]\\d)?)$'" %}

{# The two-digit year comes first, as %Y would read 24 as the year 24. #}
{% macro as_timestamp(value, order) -%}
    {%- set dates = {
        "dmy": ["%d %m %y", "%d %m %Y"], "mdy": ["%m %d %y", "%m %d %Y"], "ymd": ["%y %m %d"], "year": ["%Y %m %d"],
        "named": ["%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y", "%Y %b %d"],
    }[order] -%}
    try_strptime(regexp_replace(regexp_replace({{ value }}, {{ zone }}, '\1'), '[-/., ]+|\BT(\d)', ' \1', 'g'), [
    {%- for date in dates -%}
        {%- for time in ["", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p"] -%}
            '{{ date }}{{ time }}',
        {%- endfor -%}
    {%- endfor -%}
    ])
{%- endmacro %}

{% macro as_date(value, order, type) -%}
    (CASE WHEN regexp_matches({{ value }}, '^\d{4}[-/.]\d') THEN coalesce(
            TRY_CAST(regexp_replace({{ value }}, {{ zone }}, '\1') AS TIMESTAMP), {{ as_timestamp(value, "year") }})
         ELSE coalesce({{ as_timestamp(value, order) }}, {{ as_timestamp(value, "named") }}) END
    {%- if type.endswith("ZONE") %} || replace(regexp_extract({{ value }}, {{ zone }}, 2), 'UTC', 'Z'){% endif %})::{{ type }}
{%- endmacro %}
