-- Computes a row's error from its label and prediction. NULL stands for an error that cannot be known.
{% set truth = "(" ~ label_class ~ " = " ~ positive ~ ")" %}
{% set guess = "(" ~ score ~ " >= " ~ threshold ~ ")" if scored else "(" ~ predicted_class ~ " = " ~ positive ~ ")" %}
CASE
{% if loss in ("squared", "absolute") %}
    WHEN true THEN {{ "pow(" if loss == "squared" else "abs(" }}TRY_CAST({{ label }} AS DOUBLE) - {{ score }}{{ ", 2)" if loss == "squared" else ")" }}
{% else %}
    WHEN {{ label }} IS NULL OR {{ prediction }} IS NULL OR isnan({{ score }}) AND {{ numeric }} THEN NULL
{% if label_is_float %}
    WHEN isnan({{ label }}) THEN NULL
{% endif %}
{% if scored and classes %}
    WHEN {{ label_class }} NOT IN ({{ classes | join(", ") }}) THEN NULL
{% endif %}
{% if loss == "log" %}
    WHEN {{ score }} BETWEEN 0 AND 1
    THEN -ln(least(greatest(if({{ truth }}, {{ score }}, 1 - {{ score }}), 1e-15), 1 - 1e-15))
{% else %}
{% if numeric and not scored and binary %}
    -- A retrained model may give probabilities where the first gave classes.
    WHEN {{ score }} > 0 AND {{ score }} < 1 THEN (({{ score }} >= {{ threshold }}) <> {{ truth }})::DOUBLE
{% endif %}
{% if loss == "zero-one" and not scored %}
    ELSE ({{ label_class }} <> {{ predicted_class }})::DOUBLE
{% else %}
    ELSE ({{ guess }} <> {{ truth }})::DOUBLE
{% endif %}
{% endif %}
{% endif %}
END
