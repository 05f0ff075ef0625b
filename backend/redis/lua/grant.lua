-- Shared: grants a lease in the cases that grant_free.lua leaves. Uses call, id and index from admit_together.lua or
-- admit_by_slot.lua; clock.lua; decimal.lua; and below and highest from record.lua.
local usedUp = '!its tokens are used up'

-- Stores and returns the token after the last, or returns nil if there is none.
local function nextToken(key, last)
  if last == highest then return nil end
  if below(last, clock) then
    call('HSET', key, 'token', clock)
    return clock
  end
  call('HINCRBY', key, 'token', '1')
  return call('HGET', key, 'token')
end

-- Notes the loss if a lease that is free still names a holder, and then returns when that holder's time ran out.
local function takeOver(key, last)
  local fields = call('HMGET', key, 'session', 'expires')
  if not fields[1] or fields[1] == '' then return nil end
  call('HSET', key, 'lost', last)
  return fields[2] + 0
end

-- Gives the session a free lease. Returns TOKEN, +TOKEN for a takeover, or usedUp.
local function grant(key, last)
  local token = nextToken(key, last)
  if not token then return usedUp end
  local takeover = takeOver(key, last)
  call('HSET', key, 'session', id, 'expires', deadline)
  if index then call('ZADD', index, 'NX', attempt, key) end
  return (takeover and '+' or '') .. token
end

-- Extends a lease that the session holds already. Returns =TOKEN.
local function grantAgain(key, token, expires)
  -- Write even if nothing changes, or WAIT would not cover a repeated call.
  call('HSET', key, 'expires', decimal(math.max(expires, full)))
  if index then call('ZADD', index, 'NX', attempt, key) end
  return '=' .. token
end
