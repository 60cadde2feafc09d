-- Finds the first line of a file that is not valid JSON.
SELECT number, line
FROM (
    SELECT row_number() OVER () AS number, line
    FROM read_csv(
        {{ path | literal }}, columns = {'line': 'VARCHAR'}, delim = e'\x01', quote = '', header = false,
        auto_detect = false, hive_partitioning = false,
        max_line_size = {{ max_bytes }}, buffer_size = {{ 2 * max_bytes }}
    )
)
WHERE trim(line) <> '' AND NOT json_valid(line)
LIMIT 1
