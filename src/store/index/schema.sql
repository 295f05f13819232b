-- Everything here can be rebuilt from the mail branch. When a table or an index changes, change
-- VERSION in connection.rs. Each process parses the statements below when it opens the index, so
-- comments stand between the statements, where SQLite does not store them.

-- Single values. meta.rs lists the keys.
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- `seq` is the order of arrival on this machine. `held` says why an event is held back, and so has
-- no effect. A part of an attachment has no `clock`, so no listing reads it, and no `bytes`, which
-- only git keeps.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    clock INTEGER,
    time INTEGER,
    machine TEXT,
    held TEXT,
    bytes BLOB
);
CREATE INDEX events_by_clock ON events (clock) WHERE held IS NULL;
CREATE INDEX events_held ON events (machine) WHERE held IS NOT NULL;

-- `clock` and `seen` are the highest clock and the latest time among the machine's events.
CREATE TABLE machines (
    id TEXT PRIMARY KEY,
    label TEXT,
    clock INTEGER,
    seen INTEGER,
    own INTEGER
) WITHOUT ROWID;

-- `origin` is the name that first wrote the text of a forwarded message.
CREATE TABLE messages (
    seq INTEGER PRIMARY KEY,
    sender TEXT,
    type TEXT,
    ack INTEGER,
    thread TEXT,
    clock INTEGER,
    time INTEGER,
    origin TEXT,
    key TEXT
);
CREATE INDEX messages_by_key ON messages (sender, key) WHERE key IS NOT NULL;
CREATE INDEX messages_by_sender ON messages (sender, clock);
CREATE INDEX messages_by_thread ON messages (thread) WHERE thread IS NOT NULL;

-- One row for each recipient of a message, and for each notice. `open` means that the copy was
-- neither answered nor withdrawn, and that its sender is waiting.
CREATE TABLE deliveries (
    id TEXT,
    name TEXT,
    seq INTEGER,
    clock INTEGER,
    pending INTEGER,
    open INTEGER,
    notice TEXT,
    PRIMARY KEY (id, name)
) WITHOUT ROWID;
CREATE INDEX deliveries_by_name ON deliveries (name, clock);
CREATE INDEX deliveries_pending ON deliveries (name, clock) WHERE pending;
CREATE INDEX deliveries_open ON deliveries (name, clock) WHERE open;

-- The earliest event that put each kind of mark on a delivery, or the latest event for a stall.
-- A mark may arrive before its message.
CREATE TABLE marks (
    id TEXT,
    name TEXT,
    kind TEXT,
    clock INTEGER,
    event TEXT,
    time INTEGER,
    detail TEXT,
    last_time INTEGER,
    PRIMARY KEY (id, name, kind)
) WITHOUT ROWID;

-- One row for each request. `task` holds the whole task as JSON, and the other columns are for
-- finding it. `parent` is the request whose duty a forward took over. `line` is the first of the
-- tries that `retries` links. `troubled` means that the task is stuck, and was sent from here.
CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    clock INTEGER,
    rank INTEGER,
    label TEXT,
    parent TEXT,
    line TEXT,
    open INTEGER,
    offered INTEGER,
    holder TEXT,
    troubled INTEGER,
    due INTEGER,
    since INTEGER,
    released INTEGER,
    task TEXT
);
CREATE INDEX tasks_by_label ON tasks (label, clock) WHERE label IS NOT NULL;
CREATE INDEX tasks_by_parent ON tasks (parent) WHERE parent IS NOT NULL;
CREATE INDEX tasks_by_line ON tasks (line) WHERE line IS NOT NULL;
CREATE INDEX tasks_by_end ON tasks (open, since);
CREATE INDEX tasks_offered ON tasks (rank, clock) WHERE offered;
CREATE INDEX tasks_held ON tasks (holder) WHERE holder IS NOT NULL;
CREATE INDEX tasks_troubled ON tasks (seq) WHERE troubled;
CREATE INDEX tasks_due ON tasks (due) WHERE due IS NOT NULL;

-- The tasks that wait for each prerequisite.
CREATE TABLE waits (prerequisite TEXT, task TEXT, PRIMARY KEY (prerequisite, task)) WITHOUT ROWID;

-- The latest event that stated each fact about a name. `rank` is that event's clock.
CREATE TABLE facts (
    kind TEXT,
    name TEXT,
    key TEXT,
    rank INTEGER,
    event TEXT,
    machine TEXT,
    value,
    PRIMARY KEY (kind, name, key)
) WITHOUT ROWID;

-- The event and the git blob of each part of an attachment, and the messages that need the part.
CREATE TABLE parts (event TEXT PRIMARY KEY, hash TEXT, blob TEXT) WITHOUT ROWID;
CREATE INDEX parts_by_hash ON parts (hash);
CREATE TABLE attached (hash TEXT, message TEXT, PRIMARY KEY (hash, message)) WITHOUT ROWID;

-- The events that are copies of another project's events, including those that are held back.
CREATE TABLE copies (
    origin TEXT,
    machine TEXT,
    id TEXT,
    PRIMARY KEY (origin, machine)
) WITHOUT ROWID;

-- `tombstone` is the path of the event that purged this event.
CREATE TABLE purged (id TEXT PRIMARY KEY, tombstone TEXT) WITHOUT ROWID;

-- The events that have been seen on one of the remote's code branches.
CREATE TABLE carried (id TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE VIRTUAL TABLE search USING fts5 (words, content = '', tokenize = 'ascii', columnsize = 0);
