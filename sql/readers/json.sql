-- Reads JSON objects with the given types, or else with the types that fit all of them.
SELECT * FROM read_json(
    {{ path | literal }}, format = '{{ "array" if is_array else "newline_delimited" }}', records = true,
    maximum_object_size = {{ max_bytes }}, hive_partitioning = false,
{% if types %}
    columns = { {% for name, type in types.items() %}{{ name | literal }}: {{ type | literal }}, {% endfor %} }
{% else %}
    sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0,
    {# DuckDB would guess the order of day and month, so it gets formats that no date has. #}
    convert_strings_to_integers = true, dateformat = '%%', timestampformat = '%%'
{% endif %}
)
