-- Reads a table so that its text compares byte by byte, as the search counts it.
SELECT {% for name, type in source.types.items() %}
    {{ name | identifier }}{{ ' COLLATE "binary"' if type == "VARCHAR" else "" }} AS {{ name | identifier }},
{% endfor %}FROM {{ source.relation }}
