-- Empties the log of changes.
{% for table in tables %}
DELETE FROM {{ schema }}.{{ table }};
{% endfor %}
