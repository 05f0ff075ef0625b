-- Adds the keys from ARGV[2] on to the index KEYS[1], which it extends by ARGV[1].
local attempt = decimal(now)
for i = 2, #ARGV do redis.call('ZADD', KEYS[1], attempt, ARGV[i]) end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return {''}
