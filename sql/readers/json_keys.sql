-- Lists the keys of a JSON file's objects, and whether each has only text for values.
SELECT key, bool_and(type IN ('VARCHAR', 'NULL'))
FROM (
    SELECT unnest(json_keys(json)) AS key, unnest(json_type(json, '$.*')) AS type
    FROM read_json_objects(
        {{ path | literal }}, format = '{{ layout }}',
        maximum_object_size = {{ max_bytes }}, hive_partitioning = false
    )
)
GROUP BY key
