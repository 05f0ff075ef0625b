-- Reads a page of a session's index of leases, and renews the index.
-- KEYS: the index of leases.
-- ARGV: the session's id; its lease in milliseconds; "look" to read each lease too, and drop the entries of those that
--   the session lost; the first and the last rank of the page.
-- Reply: the index's size; then each lease's key, followed by its token if it was read and ? if not.
-- Prepended: now.lua; decimal.lua; record.lua (read); filler.lua.
local index, id, look = KEYS[1], ARGV[1], ARGV[3] == 'look'
redis.call('ZREM', index, filler)
redis.call('PEXPIRE', index, ARGV[2])
local answers = {tostring(redis.call('ZCARD', index))}
for _, key in ipairs(redis.call('ZRANGE', index, ARGV[4], ARGV[5])) do
  local holder, token = id, '?'
  if look then holder, token = read(key) end
  if holder == id then
    answers[#answers + 1] = key
    answers[#answers + 1] = token
  else
    redis.call('ZREM', index, key)
  end
end
return answers
