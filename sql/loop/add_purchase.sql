-- Adds a purchase's rows to the training rows, once each even if two sources sold them, and records its cost.
{% import "loop/_rows.sql" as rows %}
{% set purchase %}(SELECT purchase_id FROM {{ schema }}.purchases WHERE key = {{ key | literal }}){% endset %}
{% set id = layout.id | identifier if layout.id else "NULL" %}
INSERT INTO {{ schema }}.loop_rows
SELECT (SELECT count(*) FROM {{ schema }}.loop_rows) + row_number() OVER (ORDER BY sqlslice_position),
    'train', {{ round }}, sqlslice_source, {{ rows.names(layout.types) }}
FROM (
    SELECT * FROM (
        FROM {{ schema }}.bought_rows
        {% if keep == "paid" %}UNION ALL FROM {{ schema }}.surplus_rows{% endif %}

    )
    WHERE sqlslice_purchase = {{ purchase }}
    QUALIFY ({{ id }} IS NULL OR row_number() OVER (PARTITION BY {{ id }} ORDER BY sqlslice_position) = 1)
        AND ({{ "" if by_content else id ~ " IS NOT NULL OR " }}row_number() OVER (
            PARTITION BY {{ rows.content(layout) }} ORDER BY {{ id }} IS NULL, sqlslice_position
        ) = 1)
);
INSERT INTO {{ schema }}.loop_purchases
SELECT {{ round }}, strategy, source, price, drawn, kept, coalesce(added, 0), lines.cost
FROM {{ schema }}.purchase_sources lines
JOIN {{ schema }}.purchases USING (purchase_id)
LEFT JOIN (
    SELECT sqlslice_source AS source, count(*) AS added FROM {{ schema }}.loop_rows
    WHERE sqlslice_round = {{ round }} GROUP BY ALL
) USING (source)
WHERE purchase_id = {{ purchase }}
ORDER BY position;
INSERT INTO {{ schema }}.loop_notes SELECT {{ round }}, note FROM sqlslice_notes
