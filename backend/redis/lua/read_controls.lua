-- Reads controls.
-- KEYS: their hash.
-- ARGV: a revision that is known; a control's key, or an empty string for all.
-- Reply: the time in milliseconds; the revision; and then fields and their contents, unless all were asked for and the
--   revision is the known one.
-- Prepended: now.lua (now); decimal.lua (decimal).
local revision = redis.call('HGET', KEYS[1], 'revision') or 'none'
local reply = {decimal(now), revision}
if ARGV[2] ~= '' then
  reply[3], reply[4] = ARGV[2], redis.call('HGET', KEYS[1], ARGV[2]) or ''
elseif ARGV[1] ~= revision then
  for i, item in ipairs(redis.call('HGETALL', KEYS[1])) do reply[i + 2] = item end
end
return reply
