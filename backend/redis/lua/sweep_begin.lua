-- Begins the next step of the sweep that deletes old lease records, if one is due, and keeps other nodes off that step.
-- KEYS: the sweep.
-- ARGV: how many milliseconds the step may take; the longest rest between steps. A step that is further off than that
--   shows that the clock was set back, and is due now.
-- Reply: the time in milliseconds and the sweep's position; or, if no step is due, only the milliseconds until one is.
-- Prepended: now.lua (now); decimal.lua (decimal).
local fields = redis.call('HMGET', KEYS[1], 'due', 'position')
local wait = (tonumber(fields[1]) or 0) - now
if wait > 0 and wait <= ARGV[2] + 0 then return {decimal(wait)} end
redis.call('HSET', KEYS[1], 'due', decimal(now + ARGV[1]))
return {decimal(now), fields[2] or ''}
