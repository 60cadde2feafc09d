-- Fails if the open transaction is aborted.
SELECT 1
