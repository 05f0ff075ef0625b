-- Makes a session a member of groups.
-- KEYS: the groups; then, unless routed by slot, the session and its index of groups.
-- ARGV: the session's id; its lease in milliseconds.
-- Reply: for each group, an empty string, or !REASON for a damaged record. An empty array if the session is over.
-- Prepended: own.lua (id, count, index, answers); live.lua (ttl); now.lua; decimal.lua; member.lua (extend).
for i = 1, count do
  local score = redis.pcall('ZSCORE', KEYS[i], id)
  if type(score) == 'table' then
    answers[i] = '!' .. score.err
  else
    answers[i] = ''
    extend(KEYS[i], tonumber(score) or 0)
    if index then redis.call('SADD', index, KEYS[i]) end
  end
end
if index then redis.call('PEXPIRE', index, ttl) end
return answers
