-- From here on a `seq` or `size` is a place, which also says which log it is in.
CREATE TABLE logs (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE) STRICT;
INSERT INTO logs VALUES (0, 'first');

-- Places in different logs say nothing of which hold came first.
ALTER TABLE holds ADD COLUMN number INTEGER NOT NULL DEFAULT 0;
UPDATE holds SET number = seq;
CREATE UNIQUE INDEX holds_in_order ON holds (number);
DROP INDEX holds_by_binding;
CREATE INDEX holds_by_binding ON holds (binding, number);
CREATE INDEX holds_in_force ON holds (binding, expires_at);

-- A process id means something only on its own gate's machine.
CREATE TABLE enforcers_by_log (
    log INTEGER NOT NULL,
    path TEXT NOT NULL,
    name TEXT NOT NULL,
    pid INTEGER NOT NULL,
    PRIMARY KEY (path, log, name, pid)
) STRICT, WITHOUT ROWID;
INSERT INTO enforcers_by_log SELECT 0, path, name, pid FROM enforcers;
DROP TABLE enforcers;
ALTER TABLE enforcers_by_log RENAME TO enforcers;
