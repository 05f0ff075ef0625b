-- Creates a session.
-- KEYS: the session.
-- ARGV: its lease in milliseconds; then its other fields and values, in turn.
-- Reply: an empty string.
redis.call('HSET', KEYS[1], 'lease', unpack(ARGV))
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return {''}
