-- Answers a live session's remaining time, then its fields and values; otherwise nothing.
local ttl, fields = redis.call('PTTL', KEYS[1]), redis.pcall('HGETALL', KEYS[1])
if ttl <= 0 or fields.err then return {} end
table.insert(fields, 1, string.format('%.0f', math.min(ttl, 1e12)))
return fields
