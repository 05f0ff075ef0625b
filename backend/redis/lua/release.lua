-- ARGV[2 + i] is the token for KEYS[i], or * for any. Answers = for a lease that the session keeps.
local gone, size = {}, 0
for i = 1, count do
  local key, token = KEYS[i], ARGV[2 + i]
  local fields = redis.pcall('HMGET', key, 'session', 'token')
  if fields[1] ~= id then
    answers[i] = ''
  elseif fields[2] == token or token == '*' then
    answers[i] = free(key)
  else
    answers[i] = '='
  end
  if answers[i] ~= '=' then gone[size + 1], size = key, size + 1 end
end
if index and size > 0 then redis.call('ZREM', index, unpack(gone)) end
return count == 1 and answers[1] or answers
