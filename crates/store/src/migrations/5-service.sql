-- Held calls that a caller may wait on, or withdraw, at any gate.
CREATE TABLE parked (key BLOB PRIMARY KEY, record TEXT NOT NULL, until INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX parked_to_forget ON parked (until);

-- API keys. A revoked one keeps its row. Each change takes the next revision.
CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    revision INTEGER NOT NULL UNIQUE,
    record TEXT NOT NULL,
    seal BLOB NOT NULL
) STRICT, WITHOUT ROWID;
