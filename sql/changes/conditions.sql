-- Lists the distinct conditions on each feature in a table of predicates.
SELECT feature, list(DISTINCT "where") FROM {{ schema }}.{{ table }} GROUP BY feature
