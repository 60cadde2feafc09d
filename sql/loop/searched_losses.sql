-- Gives a round's loss on the searched part's rows that were there in the round `since`.
SELECT sqlslice_row, losses.loss AS sqlslice_loss
FROM {{ schema }}.loop_rows JOIN {{ schema }}.loop_losses losses USING (sqlslice_row)
WHERE losses.round = {{ round }} AND sqlslice_part = {{ part | literal }} AND sqlslice_round <= {{ since }}
