-- Counts the rows that a change inserts, deletes and re-scores.
SELECT {% for sign in (1, -1, 0) %}count(CASE WHEN sqlslice_sign = {{ sign }} THEN 1 END){{ ", " if not loop.last }}{% endfor %}

FROM {{ signed }} AS s
