-- Writes the store's recovery marker, unless another client has written it since it was read.
-- KEYS: the marker.
-- ARGV: the value that its field "written" must still have; then the new fields and values, in turn.
-- Reply: 1 if it was written, or else an empty string.
if (redis.call('HGET', KEYS[1], 'written') or '0') ~= ARGV[1] then return '' end
redis.call('HSET', KEYS[1], unpack(ARGV, 2))
return '1'
