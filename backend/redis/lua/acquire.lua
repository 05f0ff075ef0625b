-- Answers the names that grant_free left, the general way.
local function grant(key, token)
  if token == highest then return nil end
  redis.call('HINCRBY', key, 'token', '1')
  redis.call('HSET', key, 'session', id, 'expires', deadline)
  return redis.call('HGET', key, 'token')
end

for i = 1, count do
  if not answers[i] then
    local key = KEYS[i]
    local holder, token, expires = read(key)
    local ours = holder == id
    if holder == nil then
      answers[i] = '!' .. token
    elseif ours then
      -- Write even if nothing changes, or WAIT would not cover a repeated call.
      redis.call('HSET', key, 'expires', decimal(math.max(expires, now + lease)))
      answers[i] = '=' .. token
    elseif holder then
      answers[i] = held(holder, token, expires)
    else
      ours = grant(key, token)
      answers[i] = ours or '!its tokens are used up'
    end
    if ours and index then redis.call('ZADD', index, 'NX', attempt, key) end
  end
end
if index then redis.call('PEXPIRE', index, ttl) end
return answers
