-- Counts the values of each shape in text columns, and gives the first of each.
-- Traits: a time, a zone, spaces or marks for a missing value (untidy), and 1.1 beside 1.10 (versions).
{% from "readers/text_macros.sql" import trimmed, is_missing, as_timestamp, zone %}
{% set sign = "[-+−]?" %}
{% set whole = "(0|[1-9]\\d*)" %}
{% set gap = " ''’\\x{a0}\\x{202f}" %}
WITH cells AS (
    SELECT position, unnest(range({{ columns | length }})) AS number, unnest(cells) AS cell
    FROM (
        SELECT row_number() OVER () AS position, [{{ columns | map("identifier") | join(", ") }}] AS cells
        FROM (SELECT * FROM {{ source.relation }}{% if limit %} LIMIT {{ limit }}{% endif %})
    )
),
tidied AS (SELECT *, {{ trimmed("cell") }} AS value FROM cells WHERE cell IS NOT NULL),
shaped AS (
    SELECT *, CASE
        WHEN value IS NULL THEN 'missing'
        WHEN regexp_full_match(value, '[-+]?{{ whole }}')
            THEN if(TRY_CAST(value AS BIGINT) IS NULL, 'long_digits', 'integer')
        WHEN regexp_full_match(value, '[-+]?[1-9]\d{0,2}\.\d{3}') THEN 'point_or_thousands'
        WHEN regexp_full_match(value, '[-+]?(({{ whole }}\.\d*|\.\d+)([eE][-+]?\d+)?|{{ whole }}[eE][-+]\d+)') THEN 'point'
        WHEN {{ is_missing("value") }} THEN 'missing'
        WHEN lower(value) IN ('true', 'false') THEN 'boolean'
        WHEN lower(value) IN ('inf', '+inf', '-inf', 'infinity', '-infinity') THEN 'infinity'
        WHEN regexp_full_match(value, '-?[$€£¥] ?-?\d[\d.,]*|\(\d[\d.,]*\)|-?\d[\d.,]* ?[-%$€£]'
            || '|-?\d[\d.,]* [\pL°/]{1,4}|[０-９．]+') THEN 'with_symbol'
        WHEN length(value) > 400 OR NOT regexp_matches(value, '^[-+−,]*\d|^[A-Za-z]{3,9}[-/. ]+\d') THEN 'text'
        WHEN regexp_full_match(value, '\d{4}-\d\d-\d\d')
            THEN if(TRY_CAST(value AS DATE) IS NULL, 'text', 'iso_date')
        WHEN regexp_full_match(value, '\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?')
            THEN if(TRY_CAST(value AS TIMESTAMP) IS NULL, 'text', 'iso_time')
        WHEN regexp_full_match(value, '\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC|[-+]\d\d(:?\d\d)?)')
            THEN if(TRY_CAST(value AS TIMESTAMPTZ) IS NULL, 'text', 'iso_zoned')
        WHEN regexp_full_match(value, '0\d+') THEN 'leading_zero'
        WHEN regexp_full_match(value, '[-+]?{{ whole }}[eE]\d+') THEN 'bare_exponent'
        WHEN regexp_full_match(value, '{{ sign }}[1-9]\d{0,2},\d{3}') THEN 'comma_or_thousands'
        WHEN regexp_full_match(value, '{{ sign }}[1-9]\d{0,2}([{{ gap }}]\d{3})*|−0') THEN 'grouped_integer'
        WHEN regexp_full_match(value, '{{ sign }}([1-9]\d{0,2}([,{{ gap }}]\d{3})+|{{ whole }})(\.\d+)?')
            THEN if(regexp_matches(value, '[.,]'), 'grouped_point', 'grouped_integer')
        WHEN regexp_full_match(value, '{{ sign }}([1-9]\d{0,2}([.{{ gap }}]\d{3}){1,2}|{{ whole }}?)(,\d+([eE][-+]?\d+)?)?')
            THEN 'comma'
        WHEN regexp_full_match(value, '(\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?[-/.] ?\d\d?[-/.] ?\d{4})(,? .*)?') THEN
            CASE WHEN {{ as_timestamp("value", "dmy") }} = {{ as_timestamp("value", "mdy") }} THEN 'clear_date'
                 WHEN {{ as_timestamp("value", "dmy") }} <> {{ as_timestamp("value", "mdy") }} THEN 'day_or_month_first'
                 WHEN {{ as_timestamp("value", "dmy") }} IS NOT NULL THEN 'day_first'
                 WHEN {{ as_timestamp("value", "mdy") }} IS NOT NULL THEN 'month_first'
                 WHEN {{ as_timestamp("value", "ymd") }} IS NOT NULL THEN 'year_first'
                 ELSE 'text' END
        WHEN regexp_full_match(value, '(1[6-9]|2[01])\d\d[-/.]\d\d?[-/.]\d\d?([ T].*)?')
            THEN if({{ as_timestamp("value", "year") }} IS NULL, 'text', 'clear_date')
        WHEN NOT regexp_matches(value, '(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec') THEN 'text'
        WHEN year({{ as_timestamp("value", "named") }}) >= 1000 THEN 'clear_date'
        ELSE 'text'
    END AS shape
    FROM tidied
)
SELECT number, shape, [
        if(bool_or(contains(value, ':')), 'time', NULL),
        if(bool_or(contains(value, ':') AND regexp_matches(value, {{ zone }})), 'zone', NULL),
        if(bool_or(shape = 'missing' OR value <> cell), 'untidy', NULL),
        if(shape = 'point' AND bool_or(suffix(value, '0') AND value LIKE '%.__') AND bool_or(value LIKE '%._')
            AND NOT bool_or(value LIKE '%.___%'), 'versions', NULL)
    ], count(*), arg_min(left(value, 100), position), min(position)
FROM shaped
GROUP BY number, shape
