-- Changes settings: the switches for this connection alone, the limits for the whole database.
{% for name, value in settings.items() %}
SET {{ "SESSION " if name.startswith("enable_") else "" }}{{ name }} = {{ value | string | literal }};
{% endfor %}
