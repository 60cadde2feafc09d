-- Gives the first training rows and the validation rows, with an error of 1 on the latter. A slice with a high
-- error is then one that training lacks.
SELECT {{ layout.kinds | map("identifier") | join(", ") }}, (sqlslice_part = 'validation')::DOUBLE AS sqlslice_loss
FROM {{ schema }}.loop_rows
WHERE sqlslice_part <> 'test' AND sqlslice_round = 0
