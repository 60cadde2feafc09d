-- Counts a step of this start's loop. A second connection that takes one at the same time gets a conflict.
UPDATE {{ schema }}.loop_task SET steps = steps + 1 WHERE setup ->> 'start_id' = {{ start_id | literal }}
