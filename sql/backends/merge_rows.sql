-- Sums the rows that meet the same predicates, and names one of them.
SELECT
    min("row") AS "row",
    count(*) AS size,
    max(max_error) AS max_error
{% for summand in summands %}
    , sum({{ summand }})::BIGINT AS {{ summand }}
{% endfor %}
FROM members
GROUP BY pattern
