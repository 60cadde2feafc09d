-- Keeps a PostgreSQL transaction from writing, and on one snapshot.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY
