-- Gives the start of the earlier period, the start of the later one and its end, in microseconds since 1970.
{% set length = "INTERVAL " ~ period | literal if period else "NULL::INTERVAL" %}
{% if since %}
SELECT epoch_us(since - {{ length }}), epoch_us(since), epoch_us(since + {{ length }})
FROM (SELECT TRY_CAST({{ since | literal }} AS TIMESTAMPTZ) AS since)
{% else %}
-- As with a window, a row that lies a whole period before the newest is outside it.
SELECT epoch_us(newest - 2 * {{ length }}) + 1, epoch_us(newest - {{ length }}) + 1, NULL
FROM (SELECT make_timestamp({{ newest }}::BIGINT) AS newest)
{% endif %}
