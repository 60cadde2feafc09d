-- Adds rows to one of sqlslice's tables, or replaces all of its rows.
{% if replace %}
CREATE OR REPLACE TABLE {{ schema }}.{{ table }} AS FROM sqlslice_rows
{% else %}
INSERT INTO {{ schema }}.{{ table }} BY NAME FROM sqlslice_rows
{% endif %}
