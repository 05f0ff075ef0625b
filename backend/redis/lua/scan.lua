-- Scans a page of Simba's keys for a listing. It leaves out the leases with another prefix, and those that are sound,
-- free and without state or tickets. Most keys are such leases, so each costs only one command.
-- KEYS: one that only routes the call.
-- ARGV: the cursor; the prefix of the wanted leases' keys; the field of the wanted state.
-- Reply: the next cursor, then the keys.
-- Prepended: now.lua (now).
local page = redis.call('SCAN', ARGV[1], 'MATCH', 'simba:*', 'COUNT', '500')
local pcall, find, wanted, state = redis.pcall, string.find, ARGV[2], ARGV[3]
local answers, keys = {page[1]}, page[2]
for i = 1, #keys do
  local key, keep = keys[i], nil
  if find(key, wanted, 1, true) == 1 then
    -- A server may refuse to read a key that the call did not declare. The client then reads it.
    local fields = pcall('HMGET', key, 'session', 'token', state, 'queue')
    local token = fields[2]
    keep = fields[3] or (fields[4] or '') ~= '' or not token or #token > 18 or not find(token, '^[1-9]%d*$')
    if not keep and fields[1] ~= '' then
      local expires = redis.call('HGET', key, 'expires')
      keep = not expires or not find(expires, '^%d+$') or expires + 0 > now
    end
  else
    keep = not find(key, '^simba:lease:')
  end
  if keep then answers[#answers + 1] = key end
end
return answers
