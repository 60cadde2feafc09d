-- Gives the searched part's rows that came after the round `since`, with their loss in a round.
SELECT sqlslice_row, {% for name in layout.types %}stored.{{ name | identifier }}, {% endfor %}losses.loss AS sqlslice_loss
FROM {{ schema }}.loop_rows stored JOIN {{ schema }}.loop_losses losses USING (sqlslice_row)
WHERE losses.round = {{ round }} AND sqlslice_part = {{ part | literal }} AND sqlslice_round > {{ since }}
ORDER BY sqlslice_row
