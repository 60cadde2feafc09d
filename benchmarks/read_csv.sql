-- The rows of read_csv.py's clean file, with the usual kinds of columns.
SELECT
    id,
    18 + hash(id, 1) % 70 AS age,
    'city ' || hash(id, 2) % 300 AS city,
    'plan ' || hash(id, 3) % 5 AS plan,
    DATE '2020-01-01' + (hash(id, 4) % 1500)::INTEGER AS day,
    hash(id, 5) % 100000 / 100 AS amount,
    hash(id, 6) % 2 = 0 AS returning_customer,
    hash(id, 7) % 2 AS label,
    hash(id, 8) % 1000003 / 1000003 AS prediction
FROM range($rows) AS ids(id)
