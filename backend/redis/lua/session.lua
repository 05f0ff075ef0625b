-- Reads a session.
-- KEYS: the session.
-- ARGV: none.
-- Reply: its remaining milliseconds, then its fields and values, in turn. An empty array if the session is over.
local ttl, fields = redis.call('PTTL', KEYS[1]), redis.pcall('HGETALL', KEYS[1])
if ttl <= 0 or fields.err then return {} end
table.insert(fields, 1, string.format('%.0f', math.min(ttl, 1e12)))
return fields
