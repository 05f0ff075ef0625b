-- Adds leases to a session's index, scored with the time of this attempt to acquire them, and renews the index. Only
-- needed when calls are routed by slot.
-- KEYS: the index of leases.
-- ARGV: the lease in milliseconds; then the leases' keys.
-- Reply: an empty string.
-- Prepended: now.lua (now); decimal.lua (decimal).
local attempt = decimal(now)
for i = 2, #ARGV do redis.call('ZADD', KEYS[1], attempt, ARGV[i]) end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return {''}
