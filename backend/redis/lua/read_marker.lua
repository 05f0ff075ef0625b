-- Reads the store's recovery marker.
-- KEYS: the marker.
-- ARGV: "describe" to describe the server too, or empty; then the names of the fields to read.
-- Reply: the time in milliseconds; each field's value; then, if asked, what describe returns. Or only !REASON for a
--   damaged record.
-- Prepended: now.lua (now); decimal.lua (decimal); info.lua; describe_server.lua (describe).
local fields = redis.pcall('HMGET', KEYS[1], unpack(ARGV, 2))
if fields.err then return {'!' .. fields.err} end
local answers = {decimal(now)}
for i = 1, #ARGV - 1 do answers[i + 1] = fields[i] or '' end
if ARGV[1] == 'describe' then
  for _, fact in ipairs(describe()) do answers[#answers + 1] = fact end
end
return answers
