-- Changes nothing, but makes a second connection that takes a step at the same time fail with a conflict.
UPDATE {{ schema }}.loop_task SET fixed = fixed
