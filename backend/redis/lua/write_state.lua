-- Writes one slot of a lease's state, if the session holds the lease with the state's token.
-- KEYS: the lease; then, unless routed by slot, the session and its index of leases.
-- ARGV: the session's id; its lease in milliseconds, which is not used; the slot's field; its new content,
--   TOKEN:SEQ:VALUE; the TOKEN:SEQ that the write must replace, which is 0:0 for an empty slot, or empty for any.
-- Reply: 1 if it was written; the stored TOKEN:SEQ if only that is in the way; an empty string if the session does not
--   hold the lease; or !REASON for a damaged record. An empty array if the session is over.
-- Prepended: own.lua (id); live.lua; now.lua; decimal.lua; record.lua (read, below).
local stamp = '^(%d+):(%d+):'
local token, seq = ARGV[4]:match(stamp)
local holder, current = read(KEYS[1])
if holder == nil then return {'!' .. current} end
if holder ~= id or current ~= token then return {''} end
local storedToken, storedSeq = (redis.call('HGET', KEYS[1], ARGV[3]) or '0:0:'):match(stamp)
if not storedToken then return {'!its state has no stamp'} end
local stored = storedToken .. ':' .. storedSeq
local repeated = token == storedToken and seq == storedSeq
local falls = below(token, storedToken) or (token == storedToken and below(seq, storedSeq))
if falls or not repeated and ARGV[5] ~= '' and ARGV[5] ~= stored then return {stored} end
redis.call('HSET', KEYS[1], ARGV[3], ARGV[4])
return {'1'}
