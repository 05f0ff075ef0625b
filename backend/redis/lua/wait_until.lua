-- Reads the marker's field wait-until, which each recovery changes.
-- KEYS: the marker.
-- ARGV: none.
-- Reply: its value, or an empty string.
local found = redis.pcall('HGET', KEYS[1], 'wait-until')
return type(found) == 'string' and found or ''
