-- Each gate writes only rows with its own log's number, so that none waits for another.

-- An empty `session` stands for none, and a `root` of zeros for no capability.
CREATE TABLE labels (
    label TEXT NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    root BLOB NOT NULL,
    log INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (label, agent, session, root, log)
) STRICT, WITHOUT ROWID;
CREATE INDEX labels_by_root ON labels (root, label);

-- Keyed digests of values. Those on one `shelf` count towards one bound.
CREATE TABLE remembered (
    key BLOB NOT NULL,
    log INTEGER NOT NULL,
    shelf BLOB NOT NULL,
    until INTEGER NOT NULL,
    PRIMARY KEY (key, log)
) STRICT, WITHOUT ROWID;
CREATE INDEX remembered_by_shelf ON remembered (shelf, until);
CREATE INDEX remembered_by_expiry ON remembered (log, until);
