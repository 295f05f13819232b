// The page, in the browser that AGENT_MAIL_TEST_ENGINE names. One file runs all topics, so that it starts only once.

import "./page/basics.js";
import "./page/board.js";
import "./page/steering.js";
import "./page/morning.js";
import "./page/landing.js";
import "./page/typing.js";
import "./page/answering.js";
import "./page/sending.js";
import "./page/reading.js";
import "./page/files.js";
import "./page/place.js";
import "./page/unread.js";
import "./page/steady.js";
import "./page/legible.js";
import "./page/finding.js";
import "./page/connection.js";
import "./page/access.js";
