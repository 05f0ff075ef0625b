-- Drops groups from a session's index, but only after a Leave. The index keeps no times for groups, so a keep-alive
-- cannot tell a stale entry from one whose Join is still on its way.
-- KEYS: the index of groups.
-- ARGV: 0 after a Leave, and any other value does nothing; then the groups' keys.
-- Reply: an empty string.
if ARGV[1] == '0' then redis.call('SREM', KEYS[1], unpack(ARGV, 2)) end
return {''}
