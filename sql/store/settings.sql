-- Changes DuckDB's settings.
{% for name, value in settings.items() %}
SET {{ name }} = {{ value | string | literal }};
{% endfor %}
