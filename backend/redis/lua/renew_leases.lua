-- Renews the leases that a session holds, and drops the others from its index.
-- KEYS: the leases; then, unless routed by slot, the session and its index of leases.
-- ARGV: the session's id; its lease in milliseconds, or 0 to only read.
-- Reply: for each lease, TOKEN if the session holds it; ~TOKEN if a placeholder keeps it for this session; an empty
--   string for a damaged record; or else -TOKEN with its last token. An empty array if the session is over.
-- Prepended: own.lua (id, lease, count, index, answers); live.lua; now.lua (now); decimal.lua (decimal); record.lua
--   (read).
local full = now + lease
local deadline = decimal(full)
for i = 1, count do
  local holder, token, expires = read(KEYS[i])
  if holder == id then
    answers[i] = token
    if lease ~= '0' then redis.call('HSET', KEYS[i], 'expires', expires > full and decimal(expires) or deadline) end
  else
    answers[i] = holder == nil and '' or (holder == 'reserved:' .. id and '~' or '-') .. token
    if index then redis.call('ZREM', index, KEYS[i]) end
  end
end
return answers
