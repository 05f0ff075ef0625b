-- Reads who holds some leases.
-- KEYS: the leases.
-- ARGV: "queues" to go on in list_queues.lua.
-- Reply: for each lease, @TOKEN REMAINING SESSION; -TOKEN with the last token of a free one; or !REASON for a damaged
--   record.
-- Prepended: now.lua; decimal.lua; record.lua (read, held).
local answers = {}
for i, key in ipairs(KEYS) do
  local holder, token, expires = read(key)
  answers[i] = holder and held(holder, token, expires) or (holder == nil and '!' or '-') .. token
end
if ARGV[1] ~= 'queues' then return answers end
