-- Reads a delimited file as text, or with types that its values were seen to fit, and with nothing left to DuckDB's guesses.
SELECT * FROM read_csv(
    {{ path | literal }},
    columns = { {% for name in names %}{{ name | literal }}: '{{ types.get(name, "VARCHAR") }}', {% endfor %} },
    delim = {{ separator | literal }}, quote = '"', escape = {{ escape | literal }}, header = {{ header }},
    auto_detect = false, strict_mode = true, hive_partitioning = false, compression = 'none',
    max_line_size = {{ max_bytes }}, buffer_size = {{ 2 * max_bytes }}
    {% if bad_lines %}, {{ bad_lines }} = true{% endif %})
