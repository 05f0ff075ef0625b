-- Describes the server.
-- KEYS: one that only routes the call.
-- ARGV: none.
-- Reply: names and values, in turn; an empty array if this user may not run INFO.
-- Prepended: info.lua; describe_server.lua (describe).
return describe()
