-- Shows the stored slices in the user's own words.
CREATE OR REPLACE VIEW {{ schema }}.lattice AS
SELECT
    string_agg(p.description, ' AND ' ORDER BY p.predicate_id) AS description,
    count(*) AS level,
    s.size,
    s.error * m.error_unit AS error_sum,
    s.slack = 0 AS exact,
    string_agg(p."where", ' AND ' ORDER BY p.predicate_id) AS "where",
    s.predicates
FROM (SELECT *, unnest(predicates) AS predicate_id FROM slice_sums WHERE cover IS NULL) AS s
JOIN predicates AS p USING (predicate_id)
CROSS JOIN meta AS m
GROUP BY s.predicates, s.size, s.error, s.slack, m.error_unit
