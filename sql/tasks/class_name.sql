-- Spells a class as text, in which 1, 1.0 and true are the same.
CASE
    WHEN lower({{ text }}) = 'true' THEN '1'
    WHEN lower({{ text }}) = 'false' THEN '0'
    WHEN suffix({{ text }}, '.0') THEN regexp_replace({{ text }}, '^(-?\d+)\.0$', '\1')
    WHEN suffix({{ text }}, '00') THEN regexp_replace({{ text }}, '^(-?\d+)\.0+$', '\1')
    ELSE {{ text }}
END
