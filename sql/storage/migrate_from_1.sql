-- Adds the columns that format version 2 has beyond version 1.
ALTER TABLE {{ schema }}.runs ADD COLUMN learn BOOLEAN DEFAULT false;
ALTER TABLE {{ schema }}.runs ADD COLUMN exact_level BIGINT;
{% for name in ("label_mean", "prediction_mean", "loss_mean", "baseline_loss_mean") %}
ALTER TABLE {{ schema }}.top_slices ADD COLUMN {{ name }} DOUBLE;
{% endfor %}
CREATE TABLE {{ schema }}.run_predicates AS
SELECT 0::BIGINT AS run_id, feature, description, "where" FROM {{ schema }}.predicates
