-- Commits. In an aborted transaction the SELECT fails, where COMMIT alone would roll back without a word.
SELECT 1;
COMMIT
