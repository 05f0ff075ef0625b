-- Drops the keys from ARGV[2] on from the index KEYS[1], but for those attempted in the last ARGV[1] milliseconds.
local old = {}
for i = 2, #ARGV do
  if ARGV[1] == '0' or (tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i])) or now) < now - ARGV[1] then
    old[#old + 1] = ARGV[i]
  end
end
if #old > 0 then redis.call('ZREM', KEYS[1], unpack(old)) end
return {''}
