CREATE TABLE items (id INT PRIMARY KEY, name TEXT) DUPLICATE KEY(id);
INSERT INTO items SELECT value, 'old' FROM range(20);
DELETE FROM items WHERE id IN (0, 9, 19);
UPDATE items SET name = 'new' WHERE id = 10;
CREATE VIEW powers AS SELECT 2 ^ 3 AS eight, 2.7::INT AS three;
