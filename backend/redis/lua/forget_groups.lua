-- A set has no times, so only Leave, whose ARGV[1] is 0, can tell that no Join is on its way.
if ARGV[1] == '0' then redis.call('SREM', KEYS[1], unpack(ARGV, 2)) end
return {''}
