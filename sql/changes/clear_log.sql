-- Empties the log of changes.
DROP TABLE IF EXISTS {{ schema }}.windows;
{% for table in tables %}
DELETE FROM {{ schema }}.{{ table }};
{% endfor %}
