-- Sums the rows in each cell of some cubes. A cell stands for one code of each of its cube's columns.
SELECT
    cell
{% if counts %}
    , count(*) AS size
{% endif %}
{% for summand in summands %}
    , sum({{ summand }})::BIGINT AS {{ summand }}
{% endfor %}
FROM binned
GROUP BY cell
