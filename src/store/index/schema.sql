-- Everything here can be rebuilt from the mail branch. When a table or an index changes, change
-- VERSION in connection/. Each process parses the statements below when it opens the index, so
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
-- neither answered nor withdrawn, and that its sender is waiting. A notice about tasks has no
-- `seq`, but has the event that is its `cause` and the first task that it is `about`.
CREATE TABLE deliveries (
    id TEXT,
    name TEXT,
    seq INTEGER,
    clock INTEGER,
    pending INTEGER,
    open INTEGER,
    notice TEXT,
    cause TEXT,
    about TEXT,
    PRIMARY KEY (id, name)
) WITHOUT ROWID;
CREATE INDEX deliveries_by_name ON deliveries (name, clock);
CREATE INDEX deliveries_pending ON deliveries (name, clock) WHERE pending;
CREATE INDEX deliveries_open ON deliveries (name, clock) WHERE open;

-- The earliest event that put each kind of mark on a delivery, or the latest event for a stall or
-- a miss. `count` is the number of all such events. A mark may arrive before its message.
CREATE TABLE marks (
    id TEXT,
    name TEXT,
    kind TEXT,
    clock INTEGER,
    event TEXT,
    time INTEGER,
    detail TEXT,
    last_time INTEGER,
    count INTEGER,
    PRIMARY KEY (id, name, kind)
) WITHOUT ROWID;
CREATE INDEX marks_refused ON marks (event) WHERE kind = 'stalled refused';

-- One row for each request, with its step as JSON. `parent` is the request that it forwards or
-- retries, and `task` is the first request of that line.
CREATE TABLE assignments (id TEXT PRIMARY KEY, parent TEXT, task TEXT, step TEXT);
CREATE INDEX assignments_by_parent ON assignments (parent) WHERE parent IS NOT NULL;

-- All other steps, under the message that they follow from. A step may arrive before that message.
CREATE TABLE steps (about TEXT, event TEXT, step TEXT, PRIMARY KEY (about, event));

-- The messages that have more than one retraction among their steps.
CREATE TABLE retracted_again (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- One row for each task. `task` holds the whole task as JSON, and the other columns are for finding
-- it. `holder` is whoever is busy with an offer. `due` and `expires` are set while that time must
-- be watched. `under_way` is when the owner gave the task out, as long as it is getting on.
-- `submitted` says that work awaits its check, and `withdrawn` that a holder's work must not land.
CREATE TABLE tasks (
    id TEXT NOT NULL UNIQUE,
    clock INTEGER,
    label TEXT,
    owner TEXT,
    open INTEGER,
    holder TEXT,
    due INTEGER,
    expires INTEGER,
    since INTEGER,
    released INTEGER,
    resumed INTEGER,
    under_way INTEGER,
    submitted INTEGER,
    withdrawn INTEGER,
    task TEXT
);
CREATE INDEX tasks_by_label ON tasks (label, clock) WHERE label IS NOT NULL;
CREATE INDEX tasks_by_owner ON tasks (owner, open, under_way);
CREATE INDEX tasks_by_end ON tasks (open, since);
CREATE INDEX tasks_held ON tasks (holder) WHERE holder IS NOT NULL;
CREATE INDEX tasks_submitted ON tasks (submitted) WHERE submitted;
CREATE INDEX tasks_withdrawn ON tasks (withdrawn) WHERE withdrawn;
CREATE INDEX tasks_due ON tasks (due) WHERE due IS NOT NULL;
CREATE INDEX tasks_expiring ON tasks (expires) WHERE expires IS NOT NULL;

-- The queue of each name and group: the tasks that are on offer to it, in the order of taking.
CREATE TABLE offers (
    address TEXT,
    rank INTEGER,
    clock INTEGER,
    task TEXT,
    PRIMARY KEY (address, rank, clock, task)
) WITHOUT ROWID;

-- The assignments that name each prerequisite.
CREATE TABLE waits (prerequisite TEXT, task TEXT, PRIMARY KEY (prerequisite, task)) WITHOUT ROWID;

-- Each task's lines in the notices that are true now. `holder` is the name whose next sign of life
-- makes a line untrue.
CREATE TABLE notices (task TEXT, id TEXT, name TEXT, cause TEXT, line TEXT, holder TEXT);
CREATE INDEX notices_by_task ON notices (task);
CREATE INDEX notices_by_id ON notices (id, name);
CREATE INDEX notices_by_holder ON notices (holder) WHERE holder IS NOT NULL;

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
