-- Reads some of DuckDB's settings.
SELECT {% for name in names %}current_setting('{{ name }}'){{ ", " if not loop.last }}{% endfor %}
