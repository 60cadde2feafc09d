-- Reads the rows of a relation that meet a condition, in its order. A long IN list runs as a join, which keeps none.
SELECT {{ columns | default(["* EXCLUDE (sqlslice_place)"]) | join(", ") }}
FROM (
{% include "execution/numbered.sql" %}

)
{% if condition | default(none) %}
WHERE {{ condition }}
{% endif %}
ORDER BY sqlslice_place
