-- Stores or removes a control, if it has the version that the writer read.
-- KEYS: the hash of controls, which is also the channel.
-- ARGV: the control's key; the version to replace, which is 0 for none; the new version; the value, which is empty to remove it.
-- Reply: the version that it has afterwards.
-- Prepended: now.lua (now); decimal.lua (decimal).
local key, replaces, version, value = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local stored = (redis.call('HGET', KEYS[1], key) or ''):match('^%d+') or '0'
if stored ~= replaces or stored == '0' and value == '' then return {stored} end
if value ~= '' then
  redis.call('HSET', KEYS[1], key, version .. ':' .. value)
elseif redis.pcall('HDEL', KEYS[1], key) ~= 1 then
  -- The account may not delete fields. One without a version counts as none.
  redis.call('HSET', KEYS[1], key, '')
end
redis.call('HSET', KEYS[1], 'revision', version .. '@' .. decimal(now))
redis.pcall('PUBLISH', KEYS[1], 'written')
return {value == '' and '0' or version}
