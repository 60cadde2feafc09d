-- Makes the table of previews and simulations. `basis` holds the ETag of the round, quotas and prices that one is for.
CREATE TABLE IF NOT EXISTS {{ schema }}.dashboard_memos (name VARCHAR, basis VARCHAR, value VARCHAR)
