-- Reads the id that a node of a Cluster keeps across restarts.
-- KEYS: one that only routes the call.
-- ARGV: none.
-- Reply: the id, or an empty string if this user may not see it.
local id = redis.pcall('CLUSTER', 'MYID')
return type(id) == 'string' and id or ''
