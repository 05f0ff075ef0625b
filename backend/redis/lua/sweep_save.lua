-- Ends a step of the sweep that deletes old lease records.
-- KEYS: the sweep.
-- ARGV: its new position; the milliseconds until the next step is due.
-- Reply: an empty string.
-- Prepended: now.lua (now); decimal.lua (decimal).
redis.call('HSET', KEYS[1], 'position', ARGV[1], 'due', decimal(now + ARGV[2]))
return {''}
