CREATE TABLE log (at TIMESTAMP, n INT) PARTITION BY RANGE(at) ()
PROPERTIES ('dynamic_partition.time_unit' = 'HOUR', 'dynamic_partition.start' = '-1', 'dynamic_partition.end' = '1');
INSERT INTO log VALUES (now(), 1);
