-- Shared: renews the session's membership of a group, and removes expired members. The removal comes last: emptying a
-- key whose slot is being moved would fail the next command. Uses id and lease from own.lua, now from now.lua and
-- decimal from decimal.lua.
local function extend(key, expires)
  redis.call('ZADD', key, decimal(math.max(expires, now + lease)), id)
  redis.call('ZREMRANGEBYSCORE', key, '-inf', decimal(now))
end
