-- Drops histograms that no longer describe the listed slices.
DROP TABLE IF EXISTS {{ schema }}.histograms
