-- Extends a live session by ARGV[1], or only checks it if that is 0.
local ttl = redis.call('PTTL', KEYS[1])
if ttl <= 0 then return {} end
if ARGV[1] ~= '0' then redis.call('PEXPIRE', KEYS[1], math.max(ttl, tonumber(ARGV[1]))) end
return {''}
