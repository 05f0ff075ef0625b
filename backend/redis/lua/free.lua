-- Returns how many subscribers heard of it. A user who may not publish still releases.
local function free(key)
  redis.call('HSET', key, 'session', '', 'expires', '0')
  local heard = redis.pcall('PUBLISH', key, 'released')
  if heard == 0 or type(heard) ~= 'number' then return '0' end
  return tostring(heard)
end
