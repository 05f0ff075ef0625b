-- Reads ranks ARGV[4] to ARGV[5] of the index KEYS[1], which it extends by ARGV[2]. Answers the index's size, then
-- each key with ? or, if ARGV[3] says to look, its token. Looking drops the entries of leases that the session lost.
local index, id, look = KEYS[1], ARGV[1], ARGV[3] == 'look'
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
