-- Reads one slot of the state that is stored with leases.
-- KEYS: the leases.
-- ARGV: the slot's field.
-- Reply: for each lease, "TIME TOKEN:SEQ:VALUE"; only TIME, in milliseconds, if nothing is stored; or !REASON for a
--   damaged record.
-- Prepended: now.lua (now); decimal.lua (decimal).
local answers, at = {}, decimal(now)
for i, key in ipairs(KEYS) do
  local stored = redis.pcall('HGET', key, ARGV[1])
  answers[i] = type(stored) == 'table' and '!' .. stored.err or stored and at .. ' ' .. stored or at
end
return answers
