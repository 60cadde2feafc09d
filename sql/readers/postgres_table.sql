-- Gives the quoted name of the first of these PostgreSQL tables that exists.
SELECT coalesce({% for spelling in spellings %}to_regclass({{ spelling | literal }}), {% endfor %}NULL)::text
