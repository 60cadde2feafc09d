-- Measures how far each purchase lowered the validation loss under each condition. Both models are scored on
-- the same rows, so the 95% interval is that of a paired difference.
{% import "tailoring/_rows.sql" as rows %}
WITH conditions (place, "where", description, first_round) AS (
    VALUES
    {% for where, description, first_round in conditions %}
    ({{ loop.index }}, {{ where | literal }}, {{ description | literal }}, {{ first_round }}),
    {% endfor %}
), members AS (
    SELECT sqlslice_row, unnest([
        {% for where, _, _ in conditions %}
        CASE WHEN {{ rows.matches(where) }} THEN {{ loop.index }} END,
        {% endfor %}
    ]) AS place
    FROM {{ schema }}.loop_rows
    WHERE sqlslice_part = 'validation'
), measured AS (
    SELECT later.round, place, favg(earlier.loss) AS loss_before, favg(earlier.loss - later.loss) AS gain,
        1.96 * stddev_samp(earlier.loss - later.loss) / sqrt(count(*)) AS margin
    FROM members
    JOIN {{ schema }}.loop_losses later USING (sqlslice_row)
    JOIN {{ schema }}.loop_losses earlier
        ON earlier.sqlslice_row = later.sqlslice_row AND earlier.round = later.round - 1
    GROUP BY ALL
)
SELECT round, conditions.description, "where", loss_before, gain, gain - margin AS ci_low, gain + margin AS ci_high,
    expected_gain, random_gain
FROM measured
JOIN conditions USING (place)
LEFT JOIN {{ schema }}.loop_forecasts USING (round, "where")
WHERE round >= first_round
ORDER BY round, place
