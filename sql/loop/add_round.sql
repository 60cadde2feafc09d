-- Stores a model, its loss on each row, and their mean in each part.
INSERT INTO {{ schema }}.loop_losses SELECT {{ round }}, sqlslice_row, loss FROM sqlslice_losses;
INSERT INTO {{ schema }}.loop_models
SELECT {{ round }}, make_timestamp(epoch_us(now())), NULL, false, means.*, trees, codebook
FROM sqlslice_model, (
    SELECT count(*) FILTER (sqlslice_part = 'train')
        {% for part in ("train", "validation", "test") %}
        , favg(losses.loss ORDER BY sqlslice_row) FILTER (sqlslice_part = '{{ part }}')
        {% endfor %}
    FROM sqlslice_losses losses JOIN {{ schema }}.loop_rows USING (sqlslice_row)
) means
