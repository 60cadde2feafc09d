-- Computes each known slice's rows and mean loss, in every round and part.
DELETE FROM {{ schema }}.loop_slice_losses;
{% if slices %}
INSERT INTO {{ schema }}.loop_slice_losses
SELECT slice, description, "where", found_in, round
    {% for part in ("train", "validation", "test") %}
    , count(*) FILTER (sqlslice_part = '{{ part }}'), favg(loss) FILTER (sqlslice_part = '{{ part }}')
    {% endfor %}
FROM (
    SELECT sqlslice_row, sqlslice_part, unnest([
        {% for slice, where in slices %}
        CASE WHEN {{ where }} THEN {{ slice }} END,
        {% endfor %}
    ]) AS slice
    FROM {{ schema }}.loop_rows
)
JOIN {{ schema }}.loop_slices USING (slice)
JOIN {{ schema }}.loop_losses USING (sqlslice_row)
GROUP BY ALL;
{% endif %}
UPDATE {{ schema }}.loop_models SET measured = true WHERE NOT measured
