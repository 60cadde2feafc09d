-- Fetches the values of the drawn rows.
SELECT {{ "DISTINCT ON (draws.position)" if copies else "" }}
    draws.source AS sqlslice_source, draws.position AS sqlslice_position, draws.kept AS sqlslice_kept,
    {% for name in columns %}loaded.{{ name | identifier }}{{ "" if loop.last else ", " }}{% endfor %}

FROM (
    SELECT NULL::VARCHAR AS sqlslice_source, NULL::UBIGINT AS sqlslice_content,
        {% for name, type in columns.items() %}NULL::{{ type }} AS {{ name | identifier }}{{ "" if loop.last else ", " }}{% endfor %}

    WHERE false
    {% for source, window in windows %}
    UNION ALL
    SELECT {{ source | literal }}, sqlslice_content, {{ columns | map("identifier") | join(", ") }} FROM {{ window }}
    {% endfor %}
) loaded
JOIN sqlslice_draws draws
    ON draws.content = loaded.sqlslice_content AND draws.source = loaded.sqlslice_source
