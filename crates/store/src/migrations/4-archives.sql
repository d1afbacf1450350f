-- The latest row has the hashes that stand for every archived receipt. Earlier rows keep only their number.
CREATE TABLE archives (number INTEGER PRIMARY KEY, gaps TEXT NOT NULL) STRICT;
