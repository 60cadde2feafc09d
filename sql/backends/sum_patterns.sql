-- Sums rows by their pattern, which has a bit for each candidate that holds them, and then by candidate.
SELECT
    p.word * 64 + c.id AS id,
    sum(p.size)::BIGINT AS size,
{% for summand in summands %}
    sum(p.{{ summand }})::BIGINT AS {{ summand }},
{% endfor %}
    max(p.max_error) AS max_error
FROM (
    SELECT
        word,
        pattern,
        {{ "sum(size)::BIGINT" if merged else "count(*)" }} AS size,
{% for summand in summands %}
        sum({{ summand }})::BIGINT AS {{ summand }},
{% endfor %}
        max(max_error) AS max_error
    FROM members
    GROUP BY word, pattern
) AS p
JOIN (SELECT range AS id, (1::UHUGEINT << range::UHUGEINT)::UBIGINT AS bit FROM range({{ bits }})) AS c
    ON p.pattern & c.bit <> 0
GROUP BY p.word, c.id
