-- Reads the time zone, which executors must share to bin alike.
SELECT current_setting('TimeZone')
