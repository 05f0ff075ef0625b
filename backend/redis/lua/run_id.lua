-- Reads the server's run id, which changes at each start.
-- KEYS: one that only routes the call.
-- ARGV: none.
-- Reply: the id, or an empty string if this user may not see it.
-- Prepended: info.lua (info, field).
return field(info('server'), 'run_id')
