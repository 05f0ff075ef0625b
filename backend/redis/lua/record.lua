-- Shared: reads a lease's record, a hash with the fields session, token and expires. Uses now from now.lua or
-- grant_free.lua, and remaining from decimal.lua.
--
-- below compares two tokens. They stay strings, since Lua's numbers are exact only to 2^53.
local function below(a, b)
  return #a < #b or (#a == #b and a < b)
end

local find, highest = string.find, '9223372036854775807'

-- Returns the lease's holder (false if it is free), token and expiry; or nil and what is wrong with the record.
local function read(key)
  local fields = redis.pcall('HMGET', key, 'session', 'token', 'expires')
  if fields.err then return nil, fields.err end
  local holder, token, expires = fields[1], fields[2], fields[3]
  if not token then
    if redis.call('EXISTS', key) == 1 then return nil, 'it has no token' end
    return false, '0'
  end
  if token ~= '0' and (not find(token, '^[1-9]%d*$') or (#token > 18 and below(highest, token))) then
    return nil, 'its token is not a whole number from 0 to 2^63-1'
  end
  if not holder or holder == '' then return false, token end
  if not expires or not find(expires, '^%d+$') then return nil, 'its expiry is not a whole number' end
  expires = tonumber(expires)
  if expires <= now then return false, token end
  if token == '0' then return nil, 'it is held with the token 0' end
  return holder, token, expires
end

-- Returns the answer for a lease that is held: @TOKEN REMAINING SESSION, with REMAINING in milliseconds.
local function held(holder, token, expires)
  return '@' .. token .. ' ' .. remaining(expires) .. ' ' .. holder
end
