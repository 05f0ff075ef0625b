-- Reads the live members of groups.
-- KEYS: the groups.
-- ARGV: none.
-- Reply: for each group, a line "REMAINING SESSION" for each member; or !REASON for a damaged record.
-- Prepended: now.lua (now); decimal.lua (decimal, remaining).
local answers = {}
for i, key in ipairs(KEYS) do
  local found = redis.pcall('ZRANGEBYSCORE', key, '(' .. decimal(now), '+inf', 'WITHSCORES')
  local lines = {}
  for j = 1, #found, 2 do
    if not found[j]:find('\n') then lines[#lines + 1] = remaining(tonumber(found[j + 1])) .. ' ' .. found[j] .. '\n' end
  end
  answers[i] = found.err and '!' .. found.err or table.concat(lines)
end
return answers
