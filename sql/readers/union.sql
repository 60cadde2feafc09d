-- Reads files one after the other, each with the values of its partition folders.
{% for source in sources %}
{% set number = loop.index0 %}
SELECT *
{% for key, values in partitions.items() %}
    , {{ "NULL" if values[number] is none else values[number] | literal }}::VARCHAR AS {{ key | identifier }}
{% endfor %}
FROM {{ source.relation }}
{{ "UNION ALL BY NAME" if not loop.last else "" }}
{% endfor %}
