-- Drops leases from a session's index. Recent entries stay, since their grants may still be on their way.
-- KEYS: the index of leases.
-- ARGV: the age in milliseconds below which an entry stays, or 0 to drop all; then the leases' keys.
-- Reply: an empty string.
-- Prepended: now.lua (now); decimal.lua.
local old = {}
for i = 2, #ARGV do
  if ARGV[1] == '0' or (tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i])) or now) < now - ARGV[1] then
    old[#old + 1] = ARGV[i]
  end
end
if #old > 0 then redis.call('ZREM', KEYS[1], unpack(old)) end
return {''}
