-- The chain. `body` is the signed receipt; the other columns repeat parts of it
-- for searching, and verifying checks that they agree. Times in this file are
-- Unix microseconds.
CREATE TABLE receipts (
  seq        INTEGER PRIMARY KEY,
  id         TEXT NOT NULL UNIQUE,
  host       TEXT NOT NULL,
  caller     TEXT NOT NULL,
  status     TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  body       TEXT NOT NULL
);

-- What each full block of receipts holds, so that a search can skip it. Indexes
-- would cost every commit a page each; this is written once per block.
CREATE TABLE blocks (
  last_seq INTEGER NOT NULL,
  host     TEXT NOT NULL,
  caller   TEXT NOT NULL,
  status   TEXT NOT NULL,
  earliest INTEGER NOT NULL,
  latest   INTEGER NOT NULL,
  PRIMARY KEY (last_seq, host, caller, status)
) WITHOUT ROWID;

-- Runs that have no receipt yet. `awaits` names the request of one that has not
-- started; `owner` names the lock file of its process.
CREATE TABLE runs (
  id     TEXT PRIMARY KEY,
  owner  TEXT NOT NULL,
  awaits TEXT,
  draft  TEXT NOT NULL
) WITHOUT ROWID;

-- Requests for approval. One that is used or withdrawn loses its `body` and
-- keeps its row, so that a late approver learns what became of it.
CREATE TABLE requests (
  id         TEXT PRIMARY KEY,
  owner      TEXT NOT NULL,
  digest     TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL,
  state      TEXT NOT NULL DEFAULT 'pending', -- approved, refused, used, withdrawn
  who        TEXT NOT NULL DEFAULT '',
  how        TEXT NOT NULL DEFAULT '',
  decided_at INTEGER NOT NULL DEFAULT 0,
  body       TEXT
);
CREATE INDEX open_requests ON requests (owner) WHERE body IS NOT NULL;

-- The one pair of keys that may extend the chain.
CREATE TABLE signer (fingerprint TEXT NOT NULL);

-- A receipt closes its run.
CREATE TRIGGER close_run AFTER INSERT ON receipts BEGIN
  DELETE FROM runs WHERE id = new.id;
END;
