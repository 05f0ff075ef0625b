-- Renews a session, if it is live.
-- KEYS: the session.
-- ARGV: its lease in milliseconds, or 0 to only test it.
-- Reply: an empty string. An empty array if the session is over.
local ttl = redis.call('PTTL', KEYS[1])
if ttl <= 0 then return {} end
if ARGV[1] ~= '0' then redis.call('PEXPIRE', KEYS[1], math.max(ttl, tonumber(ARGV[1]))) end
return {''}
