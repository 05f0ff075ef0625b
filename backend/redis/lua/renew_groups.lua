-- Renews a session's memberships.
-- KEYS: the groups; then, unless routed by slot, the session and its index of groups.
-- ARGV: the session's id; its lease in milliseconds, or 0 to only read.
-- Reply: for each group, 1 if the session is in it, or else an empty string. An empty array if the session is over.
-- Prepended: own.lua (id, lease, count, answers); live.lua; now.lua (now); decimal.lua; member.lua (extend).
for i = 1, count do
  local expires = tonumber((redis.pcall('ZSCORE', KEYS[i], id))) or 0
  answers[i] = expires > now and '1' or ''
  if expires > now and lease ~= '0' then extend(KEYS[i], expires) end
end
return answers
