-- A small shop. Orders 1 to 3 are left over from a test.
CREATE TABLE customers (id serial PRIMARY KEY, name text NOT NULL, email text UNIQUE);
CREATE TABLE orders (
    id serial PRIMARY KEY,
    customer int NOT NULL REFERENCES customers ON DELETE CASCADE,
    total numeric(20, 2) NOT NULL CHECK (total >= 0),
    note text,
    placed_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE order_lines (order_id int NOT NULL REFERENCES orders ON DELETE CASCADE, item text);

INSERT INTO customers (name, email)
SELECT 'customer ' || n, 'private' || n || '@example.org' FROM generate_series(1, 5) n;
INSERT INTO orders (customer, total, note)
SELECT n % 5 + 1, n * 10.5, CASE WHEN n <= 3 THEN 'test' END FROM generate_series(1, 20) n;
INSERT INTO order_lines SELECT id, item FROM orders, unnest('{tea,cups}'::text[]) item;
