-- Shows each current row as one code per feature. Without features, the rows are not in this database.
{% if not features %}
DROP VIEW IF EXISTS {{ schema }}.binned
{% else %}
CREATE OR REPLACE VIEW {{ schema }}.binned AS
SELECT
{% for feature in features %}
    {% set value, points = feature.column.sql, "sqlslice_points_" ~ loop.index0 %}
    CASE WHEN {{ value }} IS NULL{{ " OR isnan(" ~ value ~ ")" if feature.column.family == "float" }} THEN 0
    {% if feature.kind == "range" %}
         -- a binary search for the number of points that the value has reached
         ELSE 1 + list_reduce(
             [{% for bit in range(feature.bins.bit_length() - 1, -1, -1) %}{{ 2 ** bit }}, {% endfor %}0],
             lambda sqlslice_at, sqlslice_step: sqlslice_at
                 + CASE WHEN {{ points }}[sqlslice_at + sqlslice_step] <= {{ value }} THEN sqlslice_step ELSE 0 END,
             0
         )
    {% else %}
         ELSE coalesce(list_position({{ points }}, {{ value }}), {{ feature.other }})
    {% endif %}
    END::INTEGER AS {{ feature.name | identifier }}{{ "," if not loop.last }}
{% endfor %}
FROM data, (
    SELECT
{% for feature in features %}
        sqlslice_points[{{ loop.index }}]::{{ feature.column.key_type }}[] AS sqlslice_points_{{ loop.index0 }}{{ "," if not loop.last }}
{% endfor %}
    FROM (SELECT list(points ORDER BY feature_id) AS sqlslice_points FROM features)
)
{% endif %}
