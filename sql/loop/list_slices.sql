-- Numbers the slices of every round's search, in the order in which they were first found.
DELETE FROM {{ schema }}.loop_slices;
{% if searched %}
INSERT INTO {{ schema }}.loop_slices
SELECT row_number() OVER (ORDER BY min([round, rank])), min(description), "where", min(round)
FROM {{ schema }}.loop_models JOIN {{ schema }}.top_slices USING (run_id)
GROUP BY "where"
{% endif %}
