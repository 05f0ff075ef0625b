-- Takes a session out of groups.
-- KEYS: the groups; then, unless routed by slot, the session and its index of groups.
-- ARGV: the session's id; its lease in milliseconds, which is not used.
-- Reply: an empty string for each group.
-- Prepended: own.lua (id, count, index, answers).
for i = 1, count do
  answers[i] = ''
  if type(redis.pcall('ZSCORE', KEYS[i], id)) == 'string' then redis.call('ZREM', KEYS[i], id) end
end
if index then redis.call('SREM', index, unpack(KEYS, 1, count)) end
return answers
