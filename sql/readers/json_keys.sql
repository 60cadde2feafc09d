-- Lists the keys of a JSON file's objects.
SELECT DISTINCT unnest(json_keys(json)) FROM read_json_objects(
    {{ path | literal }}, format = '{{ "array" if is_array else "newline_delimited" }}',
    maximum_object_size = {{ max_bytes }}, hive_partitioning = false
)
