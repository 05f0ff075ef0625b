-- Ends a session. The client releases its leases and leaves its groups in other calls.
-- KEYS: the session.
-- ARGV: none.
-- Reply: an empty string.
redis.call('DEL', KEYS[1])
return {''}
