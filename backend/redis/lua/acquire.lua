local full = now + lease
local attempt, deadline = decimal(now), decimal(full)
local entries = {}

local function grant(key, token)
  if token == '9223372036854775807' then return nil end
  if #token < 16 then
    token = decimal(token + 1)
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
    entries[#entries + 1] = attempt
    entries[#entries + 1] = key
  end
end
if index and #entries > 0 then
  redis.call('ZADD', index, 'NX', unpack(entries))
  redis.call('PEXPIRE', index, ttl)
end
return answers
