-- Shared: frees a lease and tells its waiters. Returns their number, which is 0 if this user may not publish.
local function free(key)
  redis.call('HSET', key, 'session', '', 'expires', '0')
  local heard = redis.pcall('PUBLISH', key, 'released')
  if heard == 0 or type(heard) ~= 'number' then return '0' end

  -- PUBLISH also counts those who subscribe by pattern, as each JVM client does whether it waits or not.
  -- Ask the ACL first, where the server can tell, since it logs each refusal.
  local _, allowed = pcall(redis.acl_check_cmd, 'PUBSUB', 'NUMSUB', key)
  local byName = allowed and redis.pcall('PUBSUB', 'NUMSUB', key)[2]
  if byName then return tostring(byName) end
  -- Only patterns match this channel, since no name ends in @.
  local byPattern = redis.pcall('PUBLISH', string.sub(key, 1, -2) .. '@}', 'count')
  return tostring(type(byPattern) == 'number' and heard - byPattern or heard)
end
