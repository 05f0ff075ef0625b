-- Also sweeps the group. That comes last: emptying a key whose slot is on the move would fail the next command.
local function extend(key, expires)
  redis.call('ZADD', key, decimal(math.max(expires, now + lease)), id)
  redis.call('ZREMRANGEBYSCORE', key, '-inf', decimal(now))
end
