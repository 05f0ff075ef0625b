-- Grants the names that are new, or released with a small token. That is nearly every call, so it comes before
-- the functions that the rest needs: making them costs as much as a grant.
local call, format = redis.call, string.format
-- Two halves, since %d takes a C long, and %f is slow.
local full = now + lease
local attempt, deadline = format('%d%09d', now / 1e9, now % 1e9), format('%d%09d', full / 1e9, full % 1e9)
local entries, size = {}, 0
for i = 1, count do
  local key = KEYS[i]
  local fields = redis.pcall('HMGET', key, 'session', 'token')
  local token = fields[2]
  if fields[1] == '' and token and #token < 10 and string.find(token, '^[1-9]%d*$') then
    token = format('%d', token + 1)
  else
    token = token == false and call('EXISTS', key) == 0 and '1'
  end
  answers[i] = token
  if token then
    call('HSET', key, 'session', id, 'token', token, 'expires', deadline)
    entries[size + 1], entries[size + 2], size = attempt, key, size + 2
  end
end
if index and size > 0 then
  call('ZADD', index, 'NX', unpack(entries))
  call('PEXPIRE', index, format('%d', ttl))
end
if size == 2 * count then return count == 1 and answers[1] or answers end
