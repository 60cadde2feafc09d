-- Stores a part's rows that have a target, in an order that does not depend on the file's.
{% import "loop/_rows.sql" as rows %}
INSERT INTO {{ schema }}.loop_rows
SELECT (SELECT count(*) FROM {{ schema }}.loop_rows) + row_number() OVER (ORDER BY hash({{ rows.names(layout.types) }})),
    {{ part | literal }}, 0, NULL, *
FROM (SELECT {{ rows.cleaned(layout, found) }} FROM {{ relation }})
WHERE {{ rows.labelled(layout) }}
