-- Fails on purpose, after which the open transaction can only be rolled back.
SELECT error('a call failed after it had begun to write')
