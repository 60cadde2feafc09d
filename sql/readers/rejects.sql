-- Sorts the lines that the last CSV scan rejected into blank, footer and bad, and gives the first of each.
{% from "readers/text_macros.sql" import is_footer %}
WITH lines AS (
    SELECT line, trim(any_value(csv_line), e' \t\n') AS content, string_agg(DISTINCT error_type::VARCHAR) AS problem
    FROM temp.main.reject_errors
    GROUP BY line
)
SELECT
    CASE WHEN regexp_full_match(content, '[\s,;|"\x1a]*|[-=+| ]{3,}') THEN 'blank'
         WHEN {{ is_footer("trim(content, e' ,;|\"\\t')") }} THEN 'footer'
         ELSE 'bad' END AS sort,
    count(*), min(line), arg_min(content, line), arg_min(problem, line)
FROM lines
GROUP BY sort
