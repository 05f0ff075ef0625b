-- Scans a page of keys for lease records that sweep_delete.lua may delete.
-- KEYS: one that only routes the call.
-- ARGV: the time in milliseconds; the lowest and the highest token to delete; the cursor; the pattern of the keys.
-- Reply: the next cursor, then the keys.
-- Prepended: stale.lua (stale).
local page = redis.call('SCAN', ARGV[4], 'MATCH', ARGV[5], 'COUNT', '1000')
local answers = {page[1]}
for _, key in ipairs(page[2]) do
  -- A server may refuse to read a key that the call did not declare. sweep_delete.lua then decides.
  local fields = redis.pcall('HMGET', key, 'session', 'token', 'expires')
  if fields.err or stale(fields[1], fields[2], fields[3]) then answers[#answers + 1] = key end
end
return answers
