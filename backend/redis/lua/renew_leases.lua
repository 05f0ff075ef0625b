-- Answers the token of each lease that the session holds, and extends it unless the lease is 0.
local full = now + lease
local deadline = decimal(full)
for i = 1, count do
  local holder, token, expires = read(KEYS[i])
  if holder == id then
    answers[i] = token
    if lease ~= '0' then redis.call('HSET', KEYS[i], 'expires', expires > full and decimal(expires) or deadline) end
  else
    answers[i] = ''
    if index then redis.call('ZREM', index, KEYS[i]) end
  end
end
return answers
