-- Adds groups to a session's index, and renews the index. Only needed when calls are routed by slot.
-- KEYS: the index of groups.
-- ARGV: the lease in milliseconds; then the groups' keys.
-- Reply: an empty string.
redis.call('SADD', KEYS[1], unpack(ARGV, 2))
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return {''}
