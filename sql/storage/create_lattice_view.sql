-- Shows the stored slices in the user's own words, with the recent rows added to their sums.
CREATE OR REPLACE VIEW {{ schema }}.lattice AS
WITH recent AS (SELECT *, 1::HUGEINT << (row_number() OVER (ORDER BY rowid) - 1)::HUGEINT AS bit FROM recent_rows),
marked AS (
    SELECT p.predicate_id, p.description, p."where",
        coalesce(bit_or(r.bit) FILTER (r.codes[p.feature_id + 1] BETWEEN p.low_code AND p.high_code), 0) AS bits
    FROM predicates AS p LEFT JOIN recent AS r ON true
    GROUP BY ALL
),
stored AS (
    SELECT s.predicates, s.size, s.error, s.slack, bit_and(p.bits) AS bits,
        string_agg(p.description, ' AND ' ORDER BY p.predicate_id) AS description,
        string_agg(p."where", ' AND ' ORDER BY p.predicate_id) AS "where"
    FROM (SELECT *, unnest(predicates) AS predicate_id FROM slice_sums WHERE cover IS NULL AND size >= 0) AS s
    JOIN marked AS p USING (predicate_id)
    GROUP BY s.predicates, s.size, s.error, s.slack
),
added AS (
    SELECT s.bits, sum(r.sign)::BIGINT AS size, sum(r.sign * r.error) AS error
    FROM (SELECT DISTINCT bits FROM stored) AS s JOIN recent AS r ON s.bits & r.bit <> 0
    GROUP BY s.bits
)
SELECT
    s.description,
    len(s.predicates) AS level,
    s.size + coalesce(a.size, 0) AS size,
    (s.error + coalesce(a.error, 0)) * m.error_unit AS error_sum,
    s.slack = 0 AS exact,
    s."where",
    s.predicates
FROM stored AS s LEFT JOIN added AS a USING (bits) CROSS JOIN meta AS m
