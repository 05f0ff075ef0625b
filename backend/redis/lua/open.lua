-- ARGV: the lease, then the hash's fields and values. Answers the eviction policy, if this user may see it.
redis.call('HSET', KEYS[1], 'lease', unpack(ARGV))
redis.call('PEXPIRE', KEYS[1], ARGV[1])
local info = redis.pcall('INFO', 'memory')
return {type(info) == 'string' and info:match('maxmemory_policy:(%S+)') or ''}
