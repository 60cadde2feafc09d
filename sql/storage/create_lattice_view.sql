-- Shows the stored slices in the user's own words: those in cubes of these levels, and those stored singly.
CREATE OR REPLACE VIEW {{ schema }}.lattice AS
WITH ranges AS (SELECT predicate_id, feature_id, unnest(code_ranges) AS codes FROM predicates),
{% if levels %}
-- The ends of a feature's ranges cut its codes into segments, which are the cells along an axis of a cube.
segments AS (
    SELECT *, row_number() OVER (PARTITION BY feature_id ORDER BY first_code) - 1 AS segment
    FROM (SELECT DISTINCT feature_id, unnest([0, codes[1], (codes[2] + 1) % 65536]) AS first_code FROM ranges)
),
-- The predicates of the last run, each with its segments and the number of cells that it needs.
members AS MATERIALIZED (
    SELECT predicate_id, feature_id, segment, cells_needed
    FROM (
        SELECT
            r.predicate_id, s.feature_id, s.segment, s.first_code BETWEEN r.codes[1] AND r.codes[2] AS is_member,
            1 + max(s.segment) FILTER (s.first_code IN (r.codes[1], r.codes[2] + 1)) OVER (PARTITION BY r.predicate_id) AS cells_needed
        FROM ranges AS r JOIN segments AS s ON r.feature_id = s.feature_id AND s.first_code BETWEEN r.codes[1] AND r.codes[2] + 1
    )
    WHERE is_member AND predicate_id IN (
        SELECT predicate_id FROM predicates
        WHERE description IN (SELECT description FROM run_predicates WHERE run_id = (SELECT max(run_id) FROM run_predicates))
    )
),
{% for level in levels %}
cubes_{{ level }}_at_0 AS (
    SELECT feature_ids, shape, []::INTEGER[] AS predicates, cell, size, error
    FROM cells JOIN cubes USING (cube_id) WHERE cover IS NULL AND len(shape) = {{ level }}
),
-- Each step replaces the last axis that is left by the predicates on it.
{% for axis in range(level, 0, -1) %}
cubes_{{ level }}_at_{{ loop.index }} AS (
    SELECT
        feature_ids, shape, [m.predicate_id] || predicates AS predicates, cell // shape[{{ axis }}] AS cell,
        sum(size) AS size, sum(error) AS error
    FROM cubes_{{ level }}_at_{{ loop.index0 }} JOIN members AS m
        ON m.feature_id = feature_ids[{{ axis }}] AND m.segment = cell % shape[{{ axis }}] AND m.cells_needed <= shape[{{ axis }}]
    GROUP BY 1, 2, 3, 4
),
{% endfor %}
{% endfor %}
{% endif %}
-- Each recent row gets a bit, and each predicate the bits of the recent rows that it holds.
recent AS (SELECT *, 1::HUGEINT << (row_number() OVER (ORDER BY rowid) - 1)::HUGEINT AS bit FROM recent_rows),
marked AS (
    SELECT p.predicate_id, coalesce(bit_or(r.bit) FILTER (r.codes[p.feature_id + 1] BETWEEN p.codes[1] AND p.codes[2]), 0) AS bits
    FROM ranges AS p LEFT JOIN recent AS r ON true
    GROUP BY ALL
),
stored AS (
    SELECT s.predicates, s.size, s.error, s.slack, bit_and(p.bits) AS bits
    FROM (SELECT *, unnest(predicates) AS predicate_id FROM slice_sums WHERE cover IS NULL AND size >= 0) AS s
    JOIN marked AS p USING (predicate_id)
    GROUP BY ALL
),
added AS (
    SELECT s.bits, sum(r.sign) AS size, sum(r.sign * r.error) AS error
    FROM (SELECT DISTINCT bits FROM stored) AS s JOIN recent AS r ON s.bits & r.bit <> 0
    GROUP BY s.bits
),
slices AS (
    SELECT len(predicates) AS level, predicates, s.size + coalesce(a.size, 0) AS size, s.error + coalesce(a.error, 0) AS error, s.slack
    FROM stored AS s LEFT JOIN added AS a USING (bits)
{% for level in levels %}
    UNION ALL SELECT {{ level }}, predicates, size, error, 0 FROM cubes_{{ level }}_at_{{ level }}
{% endfor %}
),
tightest AS (
    SELECT level, predicates, any_value(size)::BIGINT AS size, arg_min(error, slack) AS error, min(slack) = 0 AS exact
    FROM slices GROUP BY ALL
)
SELECT
    string_agg(p.description, ' AND ' ORDER BY predicate_id) AS description,
    level, size, error * (SELECT error_unit FROM meta) AS error_sum, exact,
    string_agg(p."where", ' AND ' ORDER BY predicate_id) AS "where",
    s.predicates
FROM (SELECT *, unnest(predicates) AS predicate_id FROM tightest) AS s JOIN predicates AS p USING (predicate_id)
GROUP BY level, s.predicates, size, error, exact
