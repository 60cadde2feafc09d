-- Runs a user's own query.
{{ query }}
