-- Reads a session's index of groups, and renews the index.
-- KEYS: the index of groups.
-- ARGV: the session's id; its lease in milliseconds; "look" to read each group too, and drop the entries of those that
--   the session is not in.
-- Reply: 0, which tells the client that there are no more pages; then each group's key, followed by 1 if it was read
--   and ? if not.
-- Prepended: now.lua (now); decimal.lua.
local index, id, look = KEYS[1], ARGV[1], ARGV[3] == 'look'
redis.call('PEXPIRE', index, ARGV[2])
local answers = {'0'}
for _, key in ipairs(redis.call('SMEMBERS', index)) do
  if not look or (tonumber((redis.pcall('ZSCORE', key, id))) or 0) > now then
    answers[#answers + 1] = key
    answers[#answers + 1] = look and '1' or '?'
  else
    redis.call('SREM', index, key)
  end
end
return answers
