-- Drops the kept slice of a name with its figures, and keeps the condition under that name if there is one.
DELETE FROM {{ schema }}.kept_slices WHERE name = {{ name | literal }};
DELETE FROM {{ schema }}.tracked_slices WHERE name = {{ name | literal }};
{% if condition %}
INSERT INTO {{ schema }}.kept_slices VALUES ({{ name | literal }}, {{ description | literal }}, {{ condition | literal }});
{% endif %}
