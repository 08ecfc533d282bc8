CREATE TABLE visits (page TEXT, hits INT SUM, longest INT MAX) AGGREGATE KEY(page) DISTRIBUTED BY HASH(page) BUCKETS 1;
INSERT INTO visits VALUES ('a', 2000000000, 1), ('b', -2000000000, 2), ('c', 1, 3);
INSERT INTO visits VALUES ('a', 2000000000, 4), ('b', -2000000000, 5), ('c', 2, 6);
