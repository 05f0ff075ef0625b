-- Shared: ends the script with an empty array if the session is over. ttl is the milliseconds that it has left. Routed
-- by slot, the client tests the session instead. Uses session from own.lua.
local ttl = session and redis.call('PTTL', session)
if ttl and ttl <= 0 then return {} end
