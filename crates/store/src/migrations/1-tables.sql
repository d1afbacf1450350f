CREATE TABLE receipts (
    seq INTEGER PRIMARY KEY,
    id BLOB NOT NULL,
    time INTEGER NOT NULL,
    signature BLOB NOT NULL,
    bytes BLOB NOT NULL,
    -- Argument values, their salt and the facts derived from them. Not part of the log.
    kept_until INTEGER,
    kept BLOB
) STRICT;

-- When to look at kept values. Filled in batches, as an index would add a page to every commit.
CREATE TABLE expiries (until INTEGER NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (until, seq)) STRICT, WITHOUT ROWID;

CREATE TABLE log_keys (seq INTEGER PRIMARY KEY, key TEXT NOT NULL) STRICT;
CREATE TABLE checkpoints (
    size INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    note TEXT NOT NULL,
    frontier TEXT NOT NULL
) STRICT;
CREATE TABLE documents (digest BLOB PRIMARY KEY, kind TEXT NOT NULL, bytes BLOB NOT NULL) STRICT;

-- Decisions under the latest checkpoint, counted so that nobody has to read the log for totals.
CREATE TABLE tallies (
    policy BLOB NOT NULL,
    rule TEXT NOT NULL,
    effect TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (policy, rule, effect)
) STRICT, WITHOUT ROWID;

CREATE TABLE holds (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    binding BLOB NOT NULL,
    agent TEXT NOT NULL,
    state TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX holds_by_binding ON holds (binding, seq);
CREATE INDEX holds_open ON holds (expires_at) WHERE state IN ('pending', 'approved');

-- `total` is everything charged up to `time`, so a window's sum is the difference of two rows.
CREATE TABLE charges (
    counter BLOB NOT NULL,
    part BLOB NOT NULL,
    time INTEGER NOT NULL,
    total TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (counter, part, time)
) STRICT, WITHOUT ROWID;

CREATE TABLE pins (
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    pinned BLOB NOT NULL,
    offered BLOB NOT NULL,
    PRIMARY KEY (server, tool)
) STRICT, WITHOUT ROWID;

-- A null agent stops them all.
CREATE TABLE stops (agent TEXT UNIQUE) STRICT;
CREATE TABLE revocations (link BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;
CREATE TABLE nonces (nonce BLOB PRIMARY KEY, until INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX nonces_to_forget ON nonces (until);

-- Released calls whose outcome another process will report.
CREATE TABLE awaited (key BLOB PRIMARY KEY, seq INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE policy_loads (seq INTEGER PRIMARY KEY, path TEXT NOT NULL, time INTEGER NOT NULL, load TEXT NOT NULL) STRICT;
CREATE INDEX policy_loads_by_path ON policy_loads (path, seq);
CREATE TABLE policy_files (path TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
CREATE TABLE enforcers (
    path TEXT NOT NULL,
    name TEXT NOT NULL,
    pid INTEGER NOT NULL,
    PRIMARY KEY (path, name, pid)
) STRICT, WITHOUT ROWID;
