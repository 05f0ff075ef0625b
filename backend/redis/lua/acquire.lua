local full = now + lease
local attempt, deadline = decimal(now), decimal(full)
local entries, size = {}, 0

local function grant(key, token)
  if #token < 10 then
    token = string.format('%d', token + 1) -- It fits a C long on any server.
  elseif token == highest then
    return nil
  else
    redis.call('HINCRBY', key, 'token', '1')
    token = redis.call('HGET', key, 'token')
  end
  redis.call('HSET', key, 'session', id, 'token', token, 'expires', deadline)
  return token
end

for i = 1, count do
  local key = KEYS[i]
  local holder, token, expires = read(key)
  local ours = holder == id
  if holder == nil then
    answers[i] = '!' .. token
  elseif ours then
    -- Write even if nothing changes, or WAIT would not cover a repeated call.
    redis.call('HSET', key, 'expires', decimal(math.max(expires, full)))
    answers[i] = '=' .. token
  elseif holder then
    answers[i] = held(holder, token, expires)
  else
    ours = grant(key, token)
    answers[i] = ours or '!its tokens are used up'
  end
  if ours then
    entries[size + 1], entries[size + 2], size = attempt, key, size + 2
  end
end
if index and size > 0 then
  redis.call('ZADD', index, 'NX', unpack(entries))
  redis.call('PEXPIRE', index, ttl)
end
return answers
