-- Makes the table of previews and simulations. `basis` says which round, quotas and prices one is for.
CREATE TABLE IF NOT EXISTS {{ schema }}.dashboard_memos (name VARCHAR, basis VARCHAR, value VARCHAR)
