-- Removes every slot of a lease's state, if the session holds the lease with a token.
-- KEYS: the lease; then, unless routed by slot, the session and its index of leases.
-- ARGV: the session's id; its lease in milliseconds, which is not used; the beginning of each slot's field; the token.
-- Reply: 1 if the state is gone; an empty string if the session does not hold the lease; or !REASON for a damaged record.
--   An empty array if the session is over.
-- Prepended: own.lua (id); live.lua; now.lua; decimal.lua; record.lua (read).
local holder, token = read(KEYS[1])
if holder == nil then return {'!' .. token} end
if holder ~= id or token ~= ARGV[4] then return {''} end
local fields = redis.call('HGETALL', KEYS[1])
for i = 1, #fields, 2 do
  if fields[i]:sub(1, #ARGV[3]) == ARGV[3] then redis.call('HDEL', KEYS[1], fields[i]) end
end
return {'1'}
