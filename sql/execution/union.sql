-- Puts the rows of several relations together.
{% for relation in relations %}
{{ "UNION ALL " if not loop.first }}SELECT * FROM {{ relation }}
{% endfor %}
