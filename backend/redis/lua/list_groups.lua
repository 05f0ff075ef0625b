-- As list_leases.lua, but in one page and with 1 for a token.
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
